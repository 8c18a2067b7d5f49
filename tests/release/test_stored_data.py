"""What a user stored with a release opens whole with today's code."""

import shlex
from dataclasses import dataclass

import pytest

from tests.release.documents import changed_values
from tests.release.history import delete_some_logs, write_logs, write_memories
from tests.release.programs import TODAY, scratch_home
from tests.support.harness import Home
from tests.support.logs import CLAUDE, claude

ARCHIVED = {"deleted", "deleted-fork", "agent-child", "rollout-1", "deleted-row"}
LIVING = {"living", "living-fork", "living-row"}
MEMORY_QUESTIONS = [
    "memory list --include-void --all-scopes",
    *(f"memory history {n} --all-scopes" for n in range(1, 5)),
]
QUESTIONS = [
    "scan --kind session",
    *(f"session {session} --tools" for session in sorted(ARCHIVED | LIVING)),
    "search walrus --kind session",
    "search 灰度 --kind session",
    "search --regex 'walrus of \\w+' --kind session",
    "stats --by model --kind session",
    "stats -s deleted --tree",
    "stats --by project --kind session",
    "tools",
    "timeline --file cart.py",
    "memory show 1",
    "memory search walrus",
    "memory recall",
    *MEMORY_QUESTIONS,
]
# These tell of today's search for logs and today's prices, not of what was stored.
NOT_STORED = {"coverage", "sources", "cost_estimated", "unpriced_models"}


@dataclass
class Legacy:
    """A home that a release has used, and what that release said of it."""

    home: Home
    answers: dict
    matches: list
    cursor: str
    events: list


def ask(program, question):
    return without_unstored(program.json(*shlex.split(question)))


def without_unstored(document):
    if isinstance(document, dict):
        return {key: without_unstored(value) for key, value in document.items() if key not in NOT_STORED}
    if isinstance(document, list):
        return [without_unstored(value) for value in document]
    return document


def events_since(program, cursor):
    return program.json_lines("tail", "--cursor", cursor, "--timeout", 0, "--kind", "session")


@pytest.fixture(scope="module")
def legacy(release):
    with scratch_home() as home:
        write_logs(home)
        release.json("purge", "-s", "purged")
        delete_some_logs(home)
        write_memories(release, release.json("search", "deleted overslept")["matches"][0]["pointer"])
        release.output("memory", "export", "--out", "export.json")
        release.json("search", "--ranked", "walrus")  # builds the ranked index
        cursor = release.json("now")["cursor"]
        home.append(f"{CLAUDE}/living.jsonl", [claude("user", "late", "After the cursor", 20, "living")])
        legacy = Legacy(
            home=home,
            answers={question: ask(release, question) for question in QUESTIONS},
            matches=release.json("search", "walrus")["matches"],
            cursor=cursor,
            events=events_since(release, cursor),
        )
        home.stop()
        yield legacy


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_answer_is_what_the_release_gave(legacy, question):
    assert changed_values(legacy.answers[question], ask(TODAY, question)) == []


def test_archived_sessions_stay_and_a_purged_one_stays_out(legacy):
    archived = {name: session.archived for name, session in legacy.home.sessions(kinds="session").items()}
    assert archived == dict.fromkeys(ARCHIVED, True) | dict.fromkeys(LIVING, False)


def test_every_pointer_opens(legacy):
    assert {match["session"] for match in legacy.matches} >= ARCHIVED | LIVING
    for match in legacy.matches:
        assert legacy.home.client.open(match["pointer"]).finish().status == "ok", match["pointer"]


def test_ranked_search_reaches_archived_sessions(legacy):
    assert {match.record.session for match in legacy.home.matches("walrus", ranked=True)} >= ARCHIVED


def test_a_cursor_resumes_where_it_was(legacy):
    assert [event["text"] for event in legacy.events] == ["After the cursor"]
    assert changed_values(legacy.events, events_since(TODAY, legacy.cursor)) == []


def test_an_export_imports_with_its_history(legacy):
    with scratch_home():
        TODAY.json("memory", "import", legacy.home.path / "export.json")
        for question in MEMORY_QUESTIONS:
            assert changed_values(legacy.answers[question], ask(TODAY, question)) == []


def test_the_doctor_finds_no_fault(legacy):
    checks = legacy.home.client.diagnose(deep=True)
    assert [check for check in checks if check.status == "fault"] == []


def test_logs_and_memories_go_on_from_where_they_were(legacy):
    """This one changes the home, so it comes last."""
    rows = [claude("user", "later", "After the upgrade", 30, "living")]
    assert legacy.home.events_of(f"{CLAUDE}/living.jsonl", rows) == [("added", "After the upgrade")]
    assert legacy.home.client.memory.update(1, text="The walrus is up", all_scopes=True).memory.revision == 5
    assert legacy.home.client.memory.write("Ids are never used twice").memory.id == 6
