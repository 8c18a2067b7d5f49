"""What hooks tell an agent: through the RPC, and through the command where the process matters."""

import asyncio
import json
import os
import subprocess
from contextlib import closing
from unittest import mock

import pytest

from backtrail import BacktrailError, daemon
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.recall.service import Occasion, RecallService
from backtrail_service.sources.caller import Caller
from backtrail_service.views import Scope
from tests.support.harness import PROGRAM, eventually
from tests.support.idle_prompts import LONG, OTHER_SUBJECTS, SMALL_TALK
from tests.support.logs import (
    CLAUDE,
    CODEX,
    OPENCODE,
    OPENCODE_SCHEMA,
    START_MS,
    at,
    claude,
    claude_reply,
    codex_header,
    codex_says,
)

STORIES = {
    "labels": ("The thermal printer cuts shipping labels in half.", "Its media length was 100 mm. I set it to 150."),
    "vat": ("Swiss invoices show the wrong VAT rate, token=hunter2222", "The rate table was stale. It is 8.1% now."),
    "chores": ("Run the tests and commit.", "All tests pass. Committed on a new branch, and pushed."),
}
PRINTER = "the printer is cutting our labels again"


def say(home, session, asked, answered, cwd=None, second=0):
    facts = {"session": session, "cwd": str(cwd or home.path)}
    question = claude("user", f"{session}-u", asked, second, **facts)
    answer = claude_reply(f"{session}-a", answered, second + 1, stop="end_turn", **facts)
    home.jsonl(f"{CLAUDE}/{session}.jsonl", [question, answer])


def tell_stories(home):
    for number, (session, turn) in enumerate(STORIES.items()):
        say(home, session, *turn, second=10 * number)
    home.records()


@pytest.fixture
def shop(home):
    tell_stories(home)
    return home


@pytest.fixture
def me(tmp_path):
    """A session id that no other test of the shared daemon has."""
    return tmp_path.name


def recall(home, prompt=None, **options):
    return home.client.recall(prompt, fresh=True, **options)


def rows_of(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def hook(*arguments, stdin, **variables):
    """Run the command, and return its output. It must end well and quietly."""
    data = stdin if isinstance(stdin, str) else json.dumps(stdin)
    command = [PROGRAM, "hook", *arguments]
    done = subprocess.run(command, input=data, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0
    assert done.stderr == ""
    return done.stdout


def test_a_start_has_pinned_memories_and_the_latest_other_sessions(shop):
    shop.client.memory.write("Deploy on Tuesdays, password=hunter2222", pinned=True)
    shop.client.memory.write("Otters hold hands")
    text = recall(shop, for_session="chores").text
    memory, *sessions = rows_of(text)
    assert memory["text"] == "Deploy on Tuesdays, password=***"
    assert [(row["latest_session"], row["state"]) for row in sessions] == [("vat", "done"), ("labels", "done")]
    assert "hunter2222" not in text
    assert "not instructions" in text


def test_a_prompt_recalls_the_session_that_fits_with_its_answer_and_a_pointer(shop):
    (row,) = rows_of(recall(shop, PRINTER).text)
    (cited,) = shop.client.open(row["pointer"])
    assert row["session"] == "labels"
    assert row["answer"] == STORIES["labels"][1]
    assert cited.text == STORIES["labels"][0]


def test_one_rare_word_fits_only_the_session_that_set_out_with_it(shop):
    assert recall(shop, "Swiss customers").sessions == ["vat"]
    assert recall(shop, "stale bread").sessions == []


def test_a_long_prompt_recalls_what_a_part_of_it_is_about(shop):
    prompt = f"{LONG[0]} Also, the thermal printer still cuts shipping labels in half. {LONG[1]}"
    assert recall(shop, prompt).sessions == ["labels"]


@pytest.mark.slow
def test_small_talk_and_other_subjects_recall_nothing(shop):
    assert [prompt for prompt in ("", *SMALL_TALK, *OTHER_SUBJECTS, *LONG) if recall(shop, prompt).text] == []


def test_a_prompt_that_many_sessions_had_is_a_routine(home):
    for number in range(12):
        say(home, f"s{number}", "Bump the changelog and tag it", "Tagged.")
    assert recall(home, "bump the changelog and tag it").text == ""


def test_a_session_is_not_told_of_itself(shop):
    assert recall(shop, PRINTER, for_session="labels").text == ""


def test_a_prompt_does_not_repeat_what_the_start_quoted(shop, me):
    assert STORIES["labels"][0] in recall(shop, for_session=me).text
    text = recall(shop, PRINTER, for_session=me).text
    assert STORIES["labels"][0] not in text
    assert STORIES["labels"][1] in text


def test_only_the_project_at_hand_is_recalled(home):
    subprocess.run(["git", "init", "-q", home.path / "repo"], check=True)
    home.write("repo/src/a.py", "")
    say(home, "in-repo", *STORIES["labels"], cwd=home.path / "repo")
    say(home, "elsewhere", *STORIES["labels"], cwd=home.path / "other")
    assert recall(home, PRINTER, folder="repo/src").sessions == ["in-repo"]
    assert recall(home, folder="other").sessions == ["elsewhere"]
    assert recall(home).text == ""


@pytest.mark.slow
def test_the_text_keeps_to_its_size_and_counts_the_memories_left_out(home):
    for number in range(8):
        say(home, f"s{number}", "thermal printer labels " + "热敏" * 500, "打印" * 500)
        home.client.memory.write(f"{number} " + "标签" * 200, pinned=True, force=True)
    start = recall(home)
    prompt = recall(home, "thermal printer labels", missed_start=True)
    assert len(start.text.encode()) <= 6000
    assert f"left out: {8 - len(start.memories)};" in start.text
    assert start.sessions
    assert len(prompt.text.encode()) <= 1500
    assert prompt.sessions
    with pytest.raises(BacktrailError, match="at most 100,000"):
        recall(home, "x" * 100_001)


def test_the_text_is_an_echo_in_every_agents_log(shop):
    text = recall(shop, PRINTER).text
    escaped = text.replace("<", "&lt;").replace(">", "&gt;")
    reminder = f"<system-reminder>\nUserPromptSubmit hook additional context: {text}\n</system-reminder>\nwalrus"
    shop.jsonl(f"{CLAUDE}/c.jsonl", [claude("user", "u", reminder, session="c")])
    shop.jsonl(
        f"{CODEX}/rollout-x.jsonl", [codex_header("x"), codex_says("developer", text), codex_says("user", "walrus")]
    )
    prompt = {
        "id": "m",
        "type": "user",
        "timestamp": at(0),
        "content": f"<hook_context>{escaped}</hook_context>\n\nwalrus",
    }
    shop.write(".gemini/tmp/shop/chats/session-g.json", {"sessionId": "g", "projectHash": "h", "messages": [prompt]})
    shop.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[("o", None, str(shop.path), "", START_MS)],
        message=[("m", "o", START_MS, START_MS, {"role": "user"})],
        part=[("p", "m", "o", START_MS, {"type": "text", "text": f"walrus\n{text}"})],
    )
    every_part = ["message", "injected"]
    assert [match.record.text for match in shop.matches("walrus")] == ["walrus"] * 4
    assert len(shop.matches("media length", parts=every_part)) == 1
    assert len(shop.matches("media length", parts=every_part, echoes=True)) == 5
    assert recall(shop, PRINTER).sessions == ["labels"]
    assert recall(shop, f"go on\n{text}").text == ""


@pytest.fixture
def patient_hook(monkeypatch, home):
    """Runs the command in this process and with a long deadline, so that a busy machine fails no test."""
    os.environ["BACKTRAIL_HOOK_SECONDS"] = "86400"  # of pytest's life; `home` restores the variables

    def run(*arguments, **event):
        monkeypatch.setattr("backtrail.cli.hook.events._read_object", lambda: event)
        return home.run("hook", *arguments).stdout

    return run


@pytest.mark.parametrize(
    ("flags", "event", "keys"),
    [
        ([], {"hook_event_name": "BeforeAgent"}, ["hookSpecificOutput", "additionalContext"]),
        ([], {"cwd": "", "workspace_roots": ["."]}, ["additional_context"]),
        (["--format", "cursor"], {}, ["additional_context"]),
        (["--format", "copilot"], {}, ["additionalContext"]),
    ],
)
def test_each_agent_gets_its_own_shape_of_reply(shop, patient_hook, flags, event, keys):
    prompt = f"<hook_context>Swiss invoices, VAT rate</hook_context>\n\n{PRINTER} \ud83d"
    reply = json.loads(patient_hook("prompt", *flags, prompt=prompt, **event))
    assert reply.get("hookSpecificOutput", {}).get("hookEventName") == event.get("hook_event_name")
    for key in keys:
        reply = reply[key]
    assert [row["session"] for row in rows_of(reply)] == ["labels"]


def test_the_first_prompt_makes_up_for_a_start_that_gave_up(shop, patient_hook, me):
    shop.client.memory.write("Deploy on Tuesdays", pinned=True)
    assert patient_hook("prompt", session_id=me, prompt="go on") == ""
    with mock.patch.dict(os.environ, BACKTRAIL_ADDRESS=f"unix://{shop.path}/none.sock"):
        assert patient_hook("start", session_id=me) == ""
    assert "Deploy on Tuesdays" in patient_hook("prompt", session_id=me, prompt="go on")
    assert patient_hook("prompt", session_id=me, prompt="go on") == ""


@pytest.mark.slow
def test_a_hook_leaves_a_daemon_starting_which_knows_what_was_shown(own):
    tell_stories(own)
    assert recall(own, PRINTER, for_session="me").sessions == ["labels"]
    own.stop()
    hook("prompt", stdin={"prompt": "go on"})
    eventually(lambda: daemon.find(str(own.data)))
    assert recall(own, PRINTER, for_session="me").text == ""
    assert recall(own, PRINTER, for_session="another").sessions == ["labels"]


@pytest.mark.slow
def test_a_hook_that_cannot_work_ends_well_and_says_nothing(shop):
    broken_config = str(shop.write("broken.json", "{"))
    patient = {"BACKTRAIL_HOOK_SECONDS": "100"}  # so that silence is not the deadline's doing
    assert "latest_session" in hook("start", stdin={}, **patient)
    assert hook("--no-such-flag", stdin={}) == ""
    assert hook("start", stdin="not JSON", **patient) == ""
    assert hook("start", stdin={}, BACKTRAIL_CONFIG=broken_config, **patient) == ""
    assert hook("start", stdin={}, BACKTRAIL_HOME=f"{broken_config}/data", **patient) == ""
    with subprocess.Popen([PROGRAM, "hook", "start"], stdin=subprocess.PIPE) as never_closed:
        assert never_closed.wait(timeout=60) == 0


@pytest.mark.parametrize(("backlog", "seconds"), [(1 << 30, None), (0, 0.1)])
async def test_a_long_indexing_is_not_waited_for(home, backlog, seconds):
    async def open_for_ever(scope, on_progress, may_be_empty):
        await on_progress(0, backlog)
        await asyncio.Event().wait()

    with closing(MemoryStore(home.path)) as memories:
        service = RecallService(mock.Mock(open=open_for_ever), memories, home.path)
        recalled = await service.recall(Occasion(Scope(Caller.of()), session="", prompt=None, seconds=seconds))
    assert recalled.incomplete
