from tests.support.logs import codex_header, codex_says

APP = ".config/Trae CN"
ITEMS = "CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"
KEY = "memento/icube-ai-agent-storage"


def lay_chats(home):
    messages = [
        {"role": "user", "content": "修剪玫瑰", "timestamp": 1_790_000_001_000},
        {
            "role": "assistant",
            "content": "",
            "agentTaskContent": {"guideline": {"planItems": [{"content": "先剪枯枝"}]}},
        },
        {"role": "assistant", "content": "", "agentTaskContent": {"proposal": "剪好了"}, "model": "big-1"},
    ]
    chats = {"list": [{"sessionId": "t1", "createdAt": "1790000000000", "messages": messages}, {"sessionId": "t2"}]}
    state = home.database(f"{APP}/User/workspaceStorage/a/state.vscdb", ITEMS, ItemTable=[(KEY, chats)])
    home.write(f"{APP}/User/workspaceStorage/a/workspace.json", {"workspace": "file:///roses/all.code-workspace"})
    return state


def test_older_chats_are_read_and_outlive_their_move_to_the_encrypted_store(home):
    state = lay_chats(home)
    assert [text for _, _, text in home.said()] == ["修剪玫瑰", "先剪枯枝", "剪好了"]
    for options in ({}, {"paths": state}):
        (each,) = home.sessions(**options).values()
        assert each.agent == "trae"
        assert each.cwd == "/roses"
        assert each.model == "big-1"
        assert each.date == "2026-09-21"
    home.database(state, ItemTable=[(KEY, {"list": []})])
    home.write(f"{APP}/ModularData/ai-agent/database.db", bytes(range(256)))
    assert home.search("玫瑰") == ["修剪玫瑰"]
    assert home.skipped() == {"database.db": "was found, and is unreadable: current Trae encrypts its conversations"}


def test_rollouts_of_the_cli_are_not_taken_for_codex(home):
    home.jsonl(".trae/cli/sessions/2026/09/21/rollout-t3.jsonl", [codex_header("t3"), codex_says("user", "Prune")])
    each = home.sessions()["rollout-t3"]
    assert each.agent == "trae"
    assert each.title == "Prune"
    assert each.resume == ""
