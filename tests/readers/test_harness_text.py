"""What the user typed is their message. What the harness wrote in their turn is not."""

import pytest

from backtrail_service.readers.choice import choose_reader
from backtrail_service.readers.log import Log
from backtrail_service.sources.model import Source
from tests.readers.test_cursor import STATE, TABLES, composer, row

STAMP = "<timestamp>Monday, Mar 2, 2026, 2:07 PM (UTC+5:30)</timestamp>"
TRANSCRIPT = ".cursor/projects/p/agent-transcripts/t.jsonl"


def cursor_transcript(home):
    texts = (
        f"{STAMP}\n",
        "<user_query>Briefly inform the user about the task result and go on.</user_query>",
        f"<image_files>a.png</image_files>\n{STAMP}\nweed the bed",
    )
    home.jsonl(TRANSCRIPT, [row("user", text) for text in texts])
    return ["weed the bed"]


def cursor_editor(home):
    bubbles = {"a": {"type": 1, "text": "A task ended", "isSimulatedMsg": True}, "b": {"type": 1, "text": "weed"}}
    home.database(STATE, TABLES, cursorDiskKV=composer("c", bubbles))
    return ["weed"]


def gemini(home):
    result = {"functionResponse": {"id": "1", "name": "ls", "response": {"output": "a"}}}
    messages = [
        {"content": "/model flash"},
        {"content": "System: Potential loop detected. Details: none."},
        {"content": "You are a gardener. Prune: roses", "displayContent": [{"text": "/prune roses"}]},
        {"content": "[System: You previously returned an empty response.]"},
        {
            "content": "I ran the following shell command:\n```sh\nls\n```\n\n"
            "This produced the following result:\n```\na\n```"
        },
        {"content": [{"text": "User steering update:\n<user_input>\ngently\n</user_input>\nReplan."}, result]},
    ]
    numbered = [{"id": number, "type": "user", **message} for number, message in enumerate(messages)]
    home.jsonl(".gemini/tmp/p/chats/session-1.jsonl", [{"sessionId": "s", "projectHash": "p"}, *numbered])
    return ["/prune roses", "!ls", "gently"]


def qwen(home):
    def command(text, **more):
        payload = {"phase": "invocation", "rawCommand": text, **more}
        return {"type": "system", "subtype": "slash_command", "systemPayload": payload}

    def prompt(text):
        return {"type": "user", "message": {"parts": [{"text": text}]}}

    rows = [
        command("/theme"),
        command("/prune roses", sentToModel=True),
        prompt("You are a gardener."),
        prompt("\n[User message received during tool execution]: gently"),
    ]
    home.jsonl(".qwen/projects/p/chats/s.jsonl", [{"uuid": f"u{n}", "sessionId": "s", **r} for n, r in enumerate(rows)])
    return ["/prune roses", "gently"]


def hermes(home):
    skill = (
        '[IMPORTANT: The user has invoked the "prune" skill. The full skill content is loaded below.]\n\nCut.\n\n'
        "The user has provided the following instruction alongside the skill invocation: roses"
    )
    texts = (
        "[Your active task list was preserved across context compression]\n- dig",
        "[System note: A fresh conversation.]\n\nwater beds[0]",
        skill,
        "[CONTEXT COMPACTION] Dug.\n--- END OF CONTEXT SUMMARY — respond below ---\nrake",
    )
    steered = "ok\n\n[OUT-OF-BAND USER MESSAGE — mid-turn]\ngently\n[/OUT-OF-BAND USER MESSAGE]"
    messages = [*({"role": "user", "content": text} for text in texts), {"role": "tool", "content": steered}]
    home.write(".hermes/sessions/session_h.json", {"session_id": "h", "platform": "cli", "messages": messages})
    return ["water beds[0]", "/prune roses", "rake", "gently"]


def kimi_cli(home):
    texts = ("/yolo", '<notification id="1">done</notification>', "weed")
    events = [{"message": {"type": "TurnBegin", "payload": {"user_input": text}}} for text in texts]
    home.jsonl(".kimi/sessions/p/s/wire.jsonl", events)
    return ["weed"]


def kimi_code(home):
    origin = {"kind": "skill_activation", "trigger": "user-slash", "skillName": "prune", "skillArgs": "roses"}
    home.jsonl(
        ".kimi-code/sessions/p/s/agents/main/wire.jsonl", [{"type": "turn.prompt", "input": "Cut.", "origin": origin}]
    )
    return ["/prune roses"]


def codebuddy(home):
    turns = (
        ("Go on.", {"isCompactInternal": True}),
        ("Tests pass.", {"teammateMessage": {"from": "tester"}}),
        ("<command-name>/model</command-name>\n<command-args>big</command-args>", {"skipRun": True}),
        ("<command-name>/prune</command-name>\n<command-args>roses</command-args>\nCut.", {}),
    )
    rows = [{"type": "message", "role": "user", "content": text, "providerData": flags} for text, flags in turns]
    home.jsonl(".codebuddy/projects/p/s.jsonl", rows)
    return ["/prune roses"]


def cline_cli(home):
    texts = ("[SYSTEM] This run is not complete.", "<user_input><mode_notice>Plan.</mode_notice>\nweed</user_input>")
    messages = [{"role": "user", "content": text} for text in texts]
    home.write(".cline/data/sessions/s/s.messages.json", {"version": 1, "messages": messages})
    return ["weed"]


def roo(home):
    texts = ("<task>weed</task>", '<folder_content path="a">b</folder_content>', "The user denied this operation.")
    history = [{"role": "user", "content": text} for text in texts]
    home.write(".vscode-mock/global-storage/tasks/t/api_conversation_history.json", history)
    return ["weed"]


def continue_cli(home):
    said = {"role": "user", "content": 'weed @a.md\n\n<context name="a.md">\nbeds\n</context>'}
    home.write(".continue/sessions/s.json", {"sessionId": "s", "history": [{"message": said}]})
    return ["weed @a.md"]


def vscode(home):
    requests = [{"message": {"text": text}} for text in ('@agent Continue: "Continue to iterate?"', "@agent weed")]
    home.write(".config/Code/User/workspaceStorage/w/chatSessions/v.json", {"sessionId": "v", "requests": requests})
    return ["@agent weed"]


@pytest.mark.parametrize(
    "lay",
    [
        *(cursor_transcript, cursor_editor, gemini, qwen, hermes, kimi_cli),
        *(kimi_code, codebuddy, cline_cli, roo, continue_cli, vscode),
    ],
)
def test_only_what_was_typed_is_the_users_message_and_the_title(home, lay):
    typed = lay(home)
    assert [text for role, part, text in home.said() if (role, part) == ("user", "message")] == typed
    assert [session.title for session in home.sessions().values()] == typed[:1]


def test_cursor_dates_a_turn_by_the_stamp_before_its_prompt(home):
    home.jsonl(TRANSCRIPT, [row("user", f"{STAMP}\n<user_query>weed</user_query>"), row("assistant", "weeded")])
    assert home.search("weed", since="2026-03-02T08:36Z", until="2026-03-02T08:38Z") != []
    assert home.search("weed", since="2026-03-02T08:38Z") == []


@pytest.mark.parametrize(
    "files",
    [
        {
            "s.messages.json": {
                "version": 1,
                "messages": [{"role": "assistant", "modelInfo": {"provider": "ollama"}, "metrics": {"inputTokens": 9}}],
            }
        },
        {
            "ui_messages.json": [{"say": "api_req_started", "text": '{"tokensIn": 9}'}],
            "task_metadata.json": {"model_usage": [{"model_id": "m", "model_provider_id": "ollama"}]},
        },
        {"v.json": {"requests": [{"message": "a", "response": [], "modelId": "ollama/m", "promptTokens": 9}]}},
    ],
)
def test_a_request_names_its_provider(home, files):
    paths = [str(home.write(name, content)) for name, content in files.items()]
    log = Log(paths[0], Source("s", "session", "json", paths[0]))
    choose_reader(log)().read(log)
    assert [usage.provider for usage in log.transcript().usages.values()] == ["ollama"]
