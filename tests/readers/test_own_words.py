"""What a harness sends in the user's name is injected, and what the user typed is found once."""

import pytest

from tests.support.logs import (
    CLAUDE,
    CODEX,
    OPENCODE,
    OPENCODE_SCHEMA,
    at,
    claude,
    claude_reply,
    codex,
    codex_header,
    text,
)
from tests.support.pi_logs import header, says


def command(name, arguments=""):
    named = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
    return f"{named}\n<command-args>{arguments}</command-args>"


def typed(home, **options):
    return [words for _, _, words in home.said(roles="user", parts="message", **options)]


def queue(operation, content=None, second=1, **more):
    return {"type": "queue-operation", "operation": operation, "timestamp": at(second), "content": content, **more}


def attached(prompt, uuid="q1", **more):
    attachment = {"type": "queued_command", "prompt": prompt, **more}
    return {"type": "attachment", "uuid": uuid, "timestamp": at(2), "attachment": attachment}


def test_claude_notices_and_settings_are_neither_said_nor_titles(home):
    turns = [
        command("clear"),
        command("model", "opus"),
        "/compact",
        '<teammate-message teammate_id="tester">Done</teammate-message>',
        'Another Claude session sent a message:\n<agent-message from="a">Done</agent-message>\nReply if needed.',
        command("prune", "the north bed\nand the south"),
        [text("<ide_opened_file>a.py</ide_opened_file>"), text(command("water"))],
        command("compact", "keep the plan"),
        "<tick>09:00</tick>\nWhy is <tick> printed?",
        "/models/user.py is slow",
    ]
    rows = [claude("user", f"u{n}", turn, n) for n, turn in enumerate(turns)]
    rows.append(claude("user", "peer", "Carry on", 20, origin={"kind": "peer"}))
    rows.append(attached("The build ended", commandMode="task-notification"))
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    assert typed(home) == [
        "/prune the north bed\nand the south",
        "/water",
        "/compact keep the plan",
        "Why is <tick> printed?",
        "/models/user.py is slow",
    ]
    assert home.sessions()["s1"].title.startswith("/prune the north bed")


ENQUEUED = queue("enqueue", "more mulch")
ABSORBED = queue("remove", "more mulch", 3, reason="absorbed_mid_turn")
AS_TURN = claude("user", "u2", "more mulch", 5)
QUEUES = {
    "only-the-queue": ([ENQUEUED, ABSORBED], 1),
    "attachment-after": ([ENQUEUED, ABSORBED, attached("more mulch")], 1),
    "attachment-before": ([ENQUEUED, attached([text("more mulch")]), ABSORBED], 1),
    "unnamed-removal": ([ENQUEUED, queue("remove")], 1),
    "own-turn": ([ENQUEUED, queue("dequeue"), AS_TURN], 1),
    "removed-for-a-turn": ([ENQUEUED, queue("remove"), AS_TURN], 1),
    "taken-back": ([ENQUEUED, queue("popAll", "more mulch")], 0),
    "queued-again": ([ENQUEUED, ABSORBED, ENQUEUED, ABSORBED | {"timestamp": at(4)}, attached("more mulch")], 2),
    "typed-again": ([ENQUEUED, ABSORBED, claude_reply("a1", "Spread.", 4), AS_TURN], 2),
}


@pytest.mark.parametrize(("rows", "count"), QUEUES.values(), ids=QUEUES)
def test_a_queued_prompt_is_found_once_whether_read_whole_or_by_line(home, rows, count):
    opening = claude("user", "u1", "Weed the bed")
    home.jsonl(f"{CLAUDE}/s1.jsonl", [opening])
    for row in rows:
        home.records()
        home.append(f"{CLAUDE}/s1.jsonl", [row])
    whole = home.jsonl("copy/s2.jsonl", [opening, *rows])
    expected = ["Weed the bed", *["more mulch"] * count]
    assert typed(home) == expected
    assert typed(home, paths=whole) == expected


def codex_turn(*blocks, **more):
    content = [{"type": "input_text", "text": block} for block in blocks]
    return codex("response_item", type="message", role="user", content=content, **more)


def test_codex_context_is_not_said_and_stays_whole_for_pointers(home):
    from_editor = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nRound it\n"
    rows = [
        codex_header("c1"),
        codex_turn('<codex_internal_context source="goal">Go on</codex_internal_context>'),
        codex_turn('<hook_prompt hook_run_id="1">Lint</hook_prompt>', "<external_app>Tab 2</external_app>"),
        codex_turn("Warning: apply_patch was requested via shell. Use the apply_patch tool instead of exec_command."),
        codex_turn("Two jobs run", internal_chat_message_metadata_passthrough={"content_item_kinds": ["exec.jobs"]}),
        codex_turn(from_editor),
        codex_turn("<image name=[Image #1]>", "</image>", "Why grey?"),
        codex_turn('<image href="a.png"></image> is not drawn'),
    ]
    home.jsonl(f"{CODEX}/rollout-c1.jsonl", rows)
    assert typed(home) == ["Round it", "Why grey?", '<image href="a.png"></image> is not drawn']
    assert home.sessions()["rollout-c1"].title == "Round it"
    assert ("user", "injected", from_editor) in home.said()


def test_a_pi_skill_is_found_by_its_command(home):
    skill = '<skill name="glaze" location="/s/SKILL.md">\nDip twice\n</skill>\n\nthe blue jug'
    home.jsonl(".pi/agent/sessions/kiln/p1.jsonl", [header("p1"), says("u", "user", skill)])
    assert typed(home) == ["/skill:glaze the blue jug"]


def test_openclaw_notices_are_not_said(home):
    context = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nA task ended\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
    rows = [
        header("o1"),
        says("a", "user", "/model opus"),
        says("b", "user", "[cron:7 daily] Check the kiln"),
        says("c", "user", "It is cool", provenance={"kind": "inter_session"}),
        says("d", "user", f"{context}\nOpen it\n[message_id: 12]"),
    ]
    home.jsonl(".openclaw/agents/main/sessions/o1.jsonl", rows)
    assert typed(home) == ["Open it"]


def test_opencode_notes_for_the_screen_are_not_said(home):
    parts = [
        {"type": "text", "text": "Pruned 3 outputs", "ignored": True},
        {"type": "text", "text": "<system-reminder>Plan only</system-reminder>\nFix the lamp"},
    ]
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[("ses_w", None, "/work", "", 1)],
        message=[("m", "ses_w", 1, 1, {"role": "user"})],
        part=[(f"p{n}", "m", "ses_w", 1, part) for n, part in enumerate(parts)],
    )
    assert typed(home) == ["Fix the lamp"]


def test_copilot_reminders_are_not_said(home):
    prompts = [
        {"content": "Read the rules", "source": "instruction-discovery"},
        {"content": "<system_reminder>Be brief</system_reminder>\nMoor it"},
    ]
    rows = [{"type": "user.message", "id": f"e{n}", "timestamp": at(n), "data": data} for n, data in enumerate(prompts)]
    home.jsonl(".copilot/session-state/w1/events.jsonl", rows)
    assert typed(home) == ["Moor it"]
