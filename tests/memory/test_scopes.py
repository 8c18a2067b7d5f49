import hashlib

import pytest

from tests.memory.checks import found, ids, refused
from tests.support.harness import spawn


def digest(path):
    return hashlib.sha256(str(path.resolve()).encode()).hexdigest()[:16]


def test_worktrees_share_a_scope_and_other_folders_do_not(home, memory):
    home.write("main/.git/worktrees/side/commondir", "../..\n")
    home.write("side/.git", "gitdir: ../main/.git/worktrees/side\n")
    home.write("clone/.git/HEAD", "")
    for folder in ("side/src", "my app (é)"):
        (home.path / folder).mkdir()
    (home.path / "link").symlink_to("side/src")
    scopes = [memory.write("a", force=True, cwd=cwd).memory.scope for cwd in ("main", "link", "clone", "my app (é)")]
    assert scopes == [
        *(f"git:{digest(home.path / top / '.git')}" for top in ("main", "main", "clone")),
        f"directory:my%20app%20(%C3%A9):{digest(home.path / 'my app (é)')}",
    ]
    assert str(home.path).encode() not in memory.export()[0]


@pytest.mark.slow
def test_a_caller_reaches_its_own_and_the_global_memories(home, memory):
    theirs = memory.write("walrus of theirs", cwd="other").memory
    ours = memory.write("walrus of ours").memory.id
    everyones = memory.write("walrus of all", global_scope=True).memory.id
    assert ids(memory.list()) == [everyones, ours]
    assert memory.recall().included == [everyones, ours]
    assert sorted(found(memory, "walrus")) == ["walrus of all", "walrus of ours"]
    assert sorted(home.search("walrus")) == ["walrus of all", "walrus of ours"]
    assert ids(memory.list(scope="global")) == [everyones]
    assert ids(memory.list(scope="project")) == [ours]
    for call in (memory.show, memory.confirm, memory.void, memory.forget, lambda n: list(memory.history(n))):
        with refused("MEMORY_NOT_FOUND"):
            call(theirs.id)
    with refused("MEMORY_SCOPE_MISMATCH"):
        list(memory.list(scope=theirs.scope))
    assert memory.confirm_all() == 2
    assert ids(memory.list(scope=theirs.scope, all_scopes=True)) == [theirs.id]
    assert len(found(memory, "walrus", all_scopes=True)) == 3
    assert memory.void(theirs.id, all_scopes=True, expected_revision=1).void


@pytest.mark.slow
def test_log_search_follows_the_memories(home, memory):
    memory.write("elsewhere", cwd="other")
    assert list(home.client.locate().sources) == []
    number = memory.write("the quokka sleeps", tags="zoo").memory.id
    assert [(source.name, source.kind) for source in home.client.locate().sources] == [("backtrail-memory", "memory")]
    (match,) = home.matches("QUOKKA", kinds="memory")
    assert match.record.session == f"memory-{number}"
    assert match.record.meta["tags"] == "zoo"
    memory.write("another thing")
    memory.update(number, text="the quokka wakes")
    assert home.search("quokka") == ["the quokka wakes"]
    memory.void(number)
    assert home.search("quokka") == []
    assert home.skipped() == {}


def test_settings_change_the_scope_duplicates_and_the_limit(home, memory):
    home.configure(memory={"scope": "team", "max_text_chars": 12, "duplicate_jaccard": 0.3, "search_limit_max": 1})
    assert memory.write("red fox", cwd="anywhere").memory.scope == "team"
    assert memory.write("red hen").candidate_count == 1
    memory.write("red hen", force=True)
    assert len(found(memory, "red")) == 1
    with refused("MEMORY_INVALID_ARGUMENT", "the limit is 12"):
        memory.write("a much longer text")


@pytest.mark.parametrize(
    "settings",
    [
        {"duplicate_jaccard": 1.5},
        {"stale_after_days": "90"},
        {"max_text_chars": True},
        {"search_limit": 60},
        {"recall_max_tokens": 100},
        {"escape_sequences": ["x"]},
        {"stale_days": 3},
    ],
)
def test_bad_settings_are_named(home, memory, settings):
    home.configure(memory=settings)
    with refused("BAD_CONFIG", next(iter(settings))):
        memory.recall()


@pytest.mark.slow
def test_bad_settings_stop_the_daemon_from_starting(own):
    own.configure(memory={"duplicate_cosine": 0})
    done = spawn("serve")
    assert done.returncode == 4
    assert "memory.duplicate_cosine" in done.stderr
