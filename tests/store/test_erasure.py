"""Text that was purged or excluded is in no file of the data folder, and stays out."""

import shutil

import pytest

from tests.conftest import daemon_data
from tests.store.test_archive import on_disk
from tests.support.logs import CLAUDE, CODEX, claude, codex_header, codex_says, plain

# These tests search the whole data folder, so no other module's text may be in it.
shared_data = pytest.fixture(daemon_data, scope="module", name="shared_data")


def lay_bot_log(home):
    home.jsonl(f"{CLAUDE}/other.jsonl", [claude("user", "u1", "a heron")])
    home.jsonl("bots/a.jsonl", [plain("xylophone")])


@pytest.mark.slow
def test_purge_reaches_sources_that_are_no_longer_named(own):
    lay_bot_log(own)
    own.jsonl("once/b.jsonl", [plain("xylophone too")])
    own.configure(sources=[{"path": "~/bots"}])
    assert own.search("xylophone")
    assert own.search("xylophone", paths="once")
    own.configure()
    purged = own.client.purge(before="2099-01-01")
    assert sorted(session.session for session in purged) == ["a", "b", "other"]
    assert b"xylophone" not in on_disk(own)


@pytest.mark.slow
def test_exclusion_reaches_sources_that_are_no_longer_named(home):
    lay_bot_log(home)
    home.jsonl("once/b.jsonl", [plain("xylophone too")])
    home.configure(sources=[{"path": "~/bots"}])
    assert home.search("xylophone")
    assert home.search("xylophone", paths="once")
    shutil.rmtree(home.path / "bots")
    home.configure(exclude={"paths": ["~/bots", "~/once"]})
    assert home.search("heron")
    assert b"xylophone" not in on_disk(home)


def test_a_purged_log_that_grows_writes_nothing(home):
    lay_bot_log(home)
    home.configure(sources=[{"path": "~/bots"}])
    home.client.purge(sessions="a")
    home.append("bots/a.jsonl", [{**plain("xylophone again", 1), "session_id": "named-late"}])
    home.jsonl("bots/b.jsonl", [plain("a wren")])
    assert home.search("wren")
    assert not home.search("xylophone")
    assert b"xylophone" not in on_disk(home)


def test_a_log_that_names_its_project_late_is_erased(home):
    (home.path / "client").mkdir()
    home.configure(sources=[{"path": "~/bots"}], exclude={"projects": ["~/client"]})
    lay_bot_log(home)
    assert home.search("xylophone")
    home.append("bots/a.jsonl", [{"type": "session", "cwd": str(home.path / "client")}])
    assert not home.search("xylophone")
    assert b"xylophone" not in on_disk(home)


def test_an_excluded_sessions_title_stays_out_of_an_index_that_changes(home):
    (home.path / "client").mkdir()
    header = codex_header("secret")
    header["payload"]["cwd"] = str(home.path / "client")
    home.jsonl(f"{CODEX}/rollout-secret.jsonl", [header, codex_says("user", "hello")])
    home.jsonl(f"{CODEX}/rollout-open.jsonl", [codex_header("open"), codex_says("user", "a heron")])
    index = home.jsonl(".codex/session_index.jsonl", [{"id": "secret", "thread_name": "xylophone"}])
    home.configure(exclude={"projects": ["~/client"]})
    assert home.search("heron")
    home.append(index, [{"id": "open", "thread_name": "Birds"}])
    assert home.sessions()["rollout-open"].title == "Birds"
    assert b"xylophone" not in on_disk(home)


def test_a_project_that_only_a_side_file_names_stays_excluded_as_its_log_grows(home):
    (home.path / "client").mkdir()
    home.configure(exclude={"projects": ["~/client"]})
    database = ".config/Cursor/User/globalStorage/state.vscdb"
    workspace = ".config/Cursor/User/workspaceStorage/w1"
    home.write(f"{workspace}/workspace.json", {"folder": (home.path / "client").as_uri()})
    listed = {"allComposers": [{"composerId": "c1", "name": "xylophone lessons"}]}
    table = "CREATE TABLE IF NOT EXISTS {} (key TEXT PRIMARY KEY, value TEXT)"
    home.database(f"{workspace}/state.vscdb", table.format("ItemTable"), ItemTable=[("composer.composerData", listed)])
    for bubbles in (["b1"], ["b1", "b2"]):
        chat = ("composerData:c1", {"fullConversationHeadersOnly": [{"bubbleId": each} for each in bubbles]})
        said = [(f"bubbleId:c1:{each}", {"type": 1, "bubbleId": each, "text": "xylophone"}) for each in bubbles]
        home.database(database, table.format("cursorDiskKV"), cursorDiskKV=[chat, *said])
        assert not home.search("xylophone")
        assert b"xylophone" not in on_disk(home)


@pytest.mark.slow
def test_purging_by_age_leaves_memories_alone(own):
    lay_bot_log(own)
    own.write(".yottamemory/facts/a.md", "the wren sings")
    own.run("memory", "write", "Deploys need the VPN")
    own.client.purge(before="2099-01-01")
    assert not own.search("heron")
    assert own.search("wren")
    assert own.search("need the VPN")
