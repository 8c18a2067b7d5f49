"""Text that was purged or excluded is in no file of the data folder, and stays out."""

import shutil

from tests.store.test_archive import on_disk
from tests.support.logs import CLAUDE, CODEX, claude, codex_header, codex_says, plain


def lay_bot_log(own):
    own.jsonl(f"{CLAUDE}/other.jsonl", [claude("user", "u1", "a heron")])
    own.jsonl("bots/a.jsonl", [plain("xylophone")])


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


def test_exclusion_reaches_sources_that_are_no_longer_named(own):
    lay_bot_log(own)
    own.jsonl("once/b.jsonl", [plain("xylophone too")])
    own.configure(sources=[{"path": "~/bots"}])
    assert own.search("xylophone")
    assert own.search("xylophone", paths="once")
    shutil.rmtree(own.path / "bots")
    own.configure(exclude={"paths": ["~/bots", "~/once"]})
    assert own.search("heron")
    assert b"xylophone" not in on_disk(own)


def test_a_purged_log_that_grows_writes_nothing(own):
    lay_bot_log(own)
    own.configure(sources=[{"path": "~/bots"}])
    own.client.purge(sessions="a")
    own.append("bots/a.jsonl", [{**plain("xylophone again", 1), "session_id": "named-late"}])
    own.jsonl("bots/b.jsonl", [plain("a wren")])
    assert own.search("wren")
    assert not own.search("xylophone")
    assert b"xylophone" not in on_disk(own)


def test_a_log_that_names_its_project_late_is_erased(own):
    (own.path / "client").mkdir()
    own.configure(sources=[{"path": "~/bots"}], exclude={"projects": ["~/client"]})
    lay_bot_log(own)
    assert own.search("xylophone")
    own.append("bots/a.jsonl", [{"type": "session", "cwd": str(own.path / "client")}])
    assert not own.search("xylophone")
    assert b"xylophone" not in on_disk(own)


def test_an_excluded_sessions_title_stays_out_of_an_index_that_changes(own):
    (own.path / "client").mkdir()
    header = codex_header("secret")
    header["payload"]["cwd"] = str(own.path / "client")
    own.jsonl(f"{CODEX}/rollout-secret.jsonl", [header, codex_says("user", "hello")])
    own.jsonl(f"{CODEX}/rollout-open.jsonl", [codex_header("open"), codex_says("user", "a heron")])
    index = own.jsonl(".codex/session_index.jsonl", [{"id": "secret", "thread_name": "xylophone"}])
    own.configure(exclude={"projects": ["~/client"]})
    assert own.search("heron")
    own.append(index, [{"id": "open", "thread_name": "Birds"}])
    assert own.sessions()["rollout-open"].title == "Birds"
    assert b"xylophone" not in on_disk(own)


def test_a_project_that_only_a_side_file_names_stays_excluded_as_its_log_grows(own):
    (own.path / "client").mkdir()
    own.configure(exclude={"projects": ["~/client"]})
    database = ".config/Cursor/User/globalStorage/state.vscdb"
    workspace = ".config/Cursor/User/workspaceStorage/w1"
    own.write(f"{workspace}/workspace.json", {"folder": (own.path / "client").as_uri()})
    listed = {"allComposers": [{"composerId": "c1", "name": "xylophone lessons"}]}
    table = "CREATE TABLE IF NOT EXISTS {} (key TEXT PRIMARY KEY, value TEXT)"
    own.database(f"{workspace}/state.vscdb", table.format("ItemTable"), ItemTable=[("composer.composerData", listed)])
    for bubbles in (["b1"], ["b1", "b2"]):
        chat = ("composerData:c1", {"fullConversationHeadersOnly": [{"bubbleId": each} for each in bubbles]})
        said = [(f"bubbleId:c1:{each}", {"type": 1, "bubbleId": each, "text": "xylophone"}) for each in bubbles]
        own.database(database, table.format("cursorDiskKV"), cursorDiskKV=[chat, *said])
        assert not own.search("xylophone")
        assert b"xylophone" not in on_disk(own)


def test_purging_by_age_leaves_memories_alone(own):
    lay_bot_log(own)
    own.write(".yottamemory/facts/a.md", "the wren sings")
    own.run("memory", "write", "Deploys need the VPN")
    own.client.purge(before="2099-01-01")
    assert not own.search("heron")
    assert own.search("wren")
    assert own.search("need the VPN")
