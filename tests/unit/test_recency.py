import asyncio
import os

import pytest

from backtrail_service.ingest import recency
from backtrail_service.ingest.jobs import Job
from backtrail_service.runtime.priority import RankedSemaphore

MARCH_FIRST_MS = 1_772_323_200_000
MTIME_S = 1_800_000_000


def bound_of(tmp_path, content):
    path = tmp_path / "a.jsonl"
    path.write_bytes(content)
    os.utime(path, (MTIME_S, MTIME_S))
    emitted = []
    recency.survey(emitted.append, "at", [Job(str(path), is_index=False, size=0)])
    return emitted[0].get(str(path))


@pytest.mark.parametrize("offset", range(-40, 3, 3))
def test_the_latest_time_is_found_wherever_it_lies(tmp_path, offset):
    before = b" " * (recency._CHUNK_BYTES + offset)
    content = before + b'{"at":"2026-03-01T00:00:00.900Z"}\n{"at": "2026-02-01T00:00:00Z"}\n'
    assert bound_of(tmp_path, content) == MARCH_FIRST_MS + 1000


@pytest.mark.parametrize("odd", [b"1772323200", b'"2026-03-01T00:00:00+02:00"', b'"2026-13-01T00:00:00Z"', b"null"])
def test_a_time_in_another_form_leaves_the_bound_to_the_mtime(tmp_path, odd):
    assert bound_of(tmp_path, b'{"at":%b}\n{"at":"2026-03-01T00:00:00Z"}\n' % odd) is None


def test_a_log_without_times_is_left_to_its_mtime(tmp_path):
    assert bound_of(tmp_path, b'{"text":"\\"at\\":\\"2026-03-01T00:00:00Z\\""}\n') is None


def test_a_time_after_the_mtime_is_believed(tmp_path):
    assert bound_of(tmp_path, b'{"at":"2033-05-18T03:33:19Z"}\n') == 2_000_000_000_000


async def test_places_go_by_rank_and_a_cancelled_waiter_loses_none():
    semaphore = RankedSemaphore(1)
    order = []

    async def take(rank):
        async with semaphore.place(rank):
            order.append(rank)

    async with semaphore.place(0):
        tasks = {rank: asyncio.create_task(take(rank)) for rank in (1, 5, 2, 4, 3)}
        await asyncio.sleep(0)
        tasks[4].cancel()
    tasks[5].cancel()  # it has just been given the place
    await asyncio.gather(*tasks.values(), return_exceptions=True)
    assert order == [3, 2, 1]
