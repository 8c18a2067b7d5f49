import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from backtrail import AsyncClient, BacktrailError, Client, daemon
from backtrail.v1 import memory_pb2
from backtrail_service.rpc.memory import CHANGING
from tests.memory.checks import SECRET, found, ids, refused

CONFLICT = "MEMORY_REVISION_CONFLICT"
MISSING = "MEMORY_NOT_FOUND"
INVALID = "MEMORY_INVALID_ARGUMENT"


def test_each_change_is_a_revision_that_can_be_brought_back(memory):
    first = memory.write("  deploys are on Monday\n", tags=["Release Train", "ci", "CI", " "]).memory
    assert first.text == "deploys are on Monday"
    assert first.tags == ["release-train", "ci"]
    assert first.revision == 1
    updated = memory.update(first.id, text="deploys are on Friday", tags=[], pinned=True).memory
    assert updated.tags == []
    assert updated.pinned is True
    assert updated.confirmed_at == first.confirmed_at
    assert memory.confirm(first.id).updated_at == updated.updated_at
    assert memory.void(first.id).void
    assert list(memory.list()) == []
    assert found(memory, "deploys") == []
    assert memory.recall().text == ""
    assert ids(memory.list(include_void=True)) == [first.id]
    with refused(MISSING, "is void"):
        memory.update(first.id, pinned=False)
    with refused(MISSING, "no revision 9"):
        memory.revert(first.id, 9)
    back = memory.revert(first.id, 1)
    assert back.text == first.text
    assert back.tags == first.tags
    assert back.pinned is False
    assert back.void is False
    assert back.revision == 5
    assert found(memory, "monday") == [first.text]
    assert found(memory, "friday") == []
    assert [step.operation for step in memory.history(first.id)] == ["write", "update", "confirm", "void", "revert"]


def test_a_conflict_changes_nothing_and_tells_no_text(memory):
    target, source = (memory.write(text).memory.id for text in ("the cache is redis", "queues use kafka"))
    before = memory.export()
    for operation, call in {
        "update": lambda **expected: memory.update(target, text="valkey", **expected),
        "confirm": lambda **expected: memory.confirm(target, **expected),
        "merge": lambda **expected: memory.merge(target, [source], **expected),
        "void": lambda **expected: memory.void(target, **expected),
        "forget": lambda **expected: memory.forget(target, **expected),
        "revert": lambda **expected: memory.revert(target, 1, **expected),
    }.items():
        with refused(CONFLICT) as raised:
            call(expected_revision=2)
        details = {"operation": operation, "id": str(target), "expectedRevision": "2", "currentRevision": "1"}
        assert raised.value.code == "ABORTED"
        assert raised.value.details == details
        assert "redis" not in str(raised.value)
        for impossible in (0, -1, 2**53, 2**70):
            with refused(INVALID):
                call(expected_revision=impossible)
    with refused(INVALID, "takes no id and no revision"):
        memory.confirm_all(expected_revision=1)
    assert memory.export() == before


def test_a_merge_is_whole_or_nothing(memory):
    a = memory.write("alpha", tags="x").memory.id
    b = memory.write("beta", tags=["y", "x"], pinned=True).memory.id
    c = memory.write("gamma", tags="z").memory.id
    everywhere = memory.write("delta", global_scope=True).memory.id
    before = memory.export()
    for reason, sources, expected in (
        (INVALID, [], {}),
        (INVALID, [a], {}),
        (INVALID, [b, b], {}),
        (INVALID, [b, c], {b: 1}),
        (INVALID, [b], {b: 1, c: 1}),
        (CONFLICT, [b, c], {b: 1, c: 2}),
        (MISSING, [b, 10**9], {}),
        ("MEMORY_SCOPE_MISMATCH", [b, everywhere], {}),
    ):
        with refused(reason):
            memory.merge(a, sources, expected_source_revisions=expected, all_scopes=True)
    assert memory.export() == before
    merged = memory.merge(a, [b, c], text="alpha to gamma", expected_source_revisions={b: 1, c: 1})
    assert merged.text == "alpha to gamma"
    assert merged.tags == ["x", "y", "z"]
    assert merged.pinned is True
    assert merged.revision == 2
    assert ids(memory.list(scope="project")) == [a]
    assert memory.show(b).merged_into == a


@pytest.mark.slow
def test_sixteen_clients_lose_no_increment(memory):
    counter = memory.write("0").memory.id
    start = threading.Barrier(16)

    def add_three(_):
        added = conflicts = 0
        with Client() as client:
            seen = client.memory.show(counter)
            start.wait()
            while added < 3:
                try:
                    client.memory.update(counter, text=str(int(seen.text) + 1), expected_revision=seen.revision)
                    added += 1
                except BacktrailError as error:
                    if error.reason != CONFLICT:
                        raise
                    conflicts += 1
                seen = client.memory.show(counter)
        return conflicts

    with ThreadPoolExecutor(16) as threads:
        assert sum(threads.map(add_three, range(16))) >= 15
    assert [step.memory.text for step in memory.history(counter)] == [str(n) for n in range(49)]


def test_of_racing_writes_of_one_text_one_is_stored(memory):
    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(memory.write, ["the port is 8080"] * 8))
    assert sum(response.HasField("memory") for response in responses) == 1


def test_the_last_revision_cannot_be_passed(memory, plant):
    worn, fresh = plant({"text": "worn", "revision": 2**53 - 1}, {"text": "fresh", "updatedAt": 2})
    for call in (lambda: memory.update(worn, pinned=True), memory.confirm_all, lambda: memory.merge(worn, [fresh])):
        with refused("MEMORY_REVISION_OVERFLOW"):
            call()
    assert memory.show(fresh).revision == 1
    assert found(memory, "fresh") == ["fresh"]


def test_a_list_is_filtered_and_confirming_ends_staleness(memory, plant):
    old, older = plant({"text": "old", "tags": "a b", "updatedAt": 2}, {"text": "older", "tags": "a", "pinned": True})
    new = memory.write("new", tags="b").memory.id
    assert ids(memory.list()) == [older, new, old]
    assert ids(memory.list(limit=1)) == [older]
    assert ids(memory.list(tags=["A", "b"])) == [old]
    assert ids(memory.list(pinned=True)) == [older]
    memory.update(old, text="edited")
    assert ids(memory.list(stale=True)) == [older, old]
    assert memory.confirm_all() == 3
    assert ids(memory.list(stale=True)) == []


@pytest.mark.parametrize(
    ("text", "options"),
    [(" \n", {}), ("x" * 2001, {}), ("\udcff", {}), ("digest", {"summary": True}), ("a", {"tags": "t" * 10_001})],
    ids=["blank", "long", "not UTF-8", "bare summary", "long tags"],
)
def test_bad_writes_are_refused(memory, text, options):
    with refused(INVALID):
        memory.write(text, **options)
    assert memory.write("🛒" * 2000).memory.id


def test_secrets_are_masked_in_all_but_an_export(home, memory):
    text = f"the token is {SECRET} today"
    stored = memory.write(text, pinned=True)
    number = stored.memory.id
    answers = [
        stored, memory.write(text), memory.show(number), memory.search("token"), memory.recall(),
        memory.confirm(number), *memory.list(), *memory.history(number), *home.matches("token"),
        *home.sessions().values(),
    ]  # fmt: skip
    for answer in answers:
        assert "the token is" in str(answer)
        assert SECRET not in str(answer)
    assert memory.show(number, no_redact=True).text == text
    assert text in memory.recall(no_redact=True).text
    assert text.encode() in memory.export()[0]


async def test_the_async_client_changes_and_reads_memories(home):
    async with AsyncClient() as client:
        memory = client.memory
        a, b = [(await memory.write(text)).memory.id for text in ("north", "south")]
        assert (await memory.update(a, pinned=True)).budget.chars_left > 0
        await memory.merge(a, [b])
        await memory.confirm(a)
        await memory.void(a)
        await memory.revert(a, 4)
        assert await memory.confirm_all() == 1
        assert [each.id async for each in memory.list()] == [a]
        assert (await memory.recall()).included == [a]
        assert len([step async for step in memory.history(a)]) == 7
        assert (await memory.show(a)).revision == 7
        assert len((await memory.search("north")).hits) == 1
        assert (await memory.doctor()).summary.void == 1
        assert (await memory.import_file((await memory.export())[0])).imported == 0
        await memory.forget(b)
        with refused(MISSING):
            await memory.show(b)


def test_the_service_is_healthy_and_names_its_changing_methods(home):
    service = memory_pb2.DESCRIPTOR.services_by_name["MemoryService"]
    with grpc.insecure_channel(daemon.find(str(home.data)).address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service.full_name))
    assert health.status == health.SERVING
    assert set(service.methods_by_name) ^ CHANGING == {
        "SearchMemories", "ListMemories", "ShowMemory", "ListRevisions",
        "RecallMemories", "ExportMemories", "DiagnoseMemories",
    }  # fmt: skip
