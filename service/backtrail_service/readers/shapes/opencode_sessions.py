"""opencode's sessions, messages and parts, which kept their shape as they moved from files to tables."""

import re
from collections.abc import Iterable
from dataclasses import replace

from backtrail_service.facts import State
from backtrail_service.readers.shapes.blocks import Wrappers, join_text
from backtrail_service.readers.shapes.digests import Occurrences
from backtrail_service.readers.shapes.opencode_outcomes import call_outcome, note_error, note_state
from backtrail_service.readers.shapes.own_words import keep_own_words, outside
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Message, Part, Piece, SessionFacts, Time, Usage

_NOTICE_TAGS = Wrappers("system-reminder")
_FORK_TITLE = re.compile(r"\(fork #\d+\)$")
_PLACEHOLDER_TITLE = re.compile(r"(New|Child) session - \d{4}-")


class Conversation:
    """Adds one session to a transcript.

    A fork's copies get new ids and keep their times, so messages are keyed by time and role.
    """

    def __init__(self, session: Row, program: str, out: Transcript, counts_usage: bool = True) -> None:
        self._session = session
        self._counts_usage = counts_usage
        self._out = out
        self._occurrences = Occurrences()
        self._last: Message | None = None
        self._has_usage = False
        _describe(session, program, out.session)

    def add(self, data: object, time: Time, parts: list[object]) -> None:
        """Add a message with its parts, and what it spent."""
        out = self._out
        out.invalid += sum(not isinstance(each, dict) for each in (data, *parts))
        if not isinstance(data, dict):
            return
        role = as_text(data.get("role"))
        text_part = Part.SUMMARY if data.get("summary") is True else Part.MESSAGE
        pieces = join_text([piece for part in parts for piece in _pieces(as_row(part), text_part)])
        stamp = f"{role} {time.instant}"
        if self._last is None and pieces:
            out.link(f"{stamp} {pieces[0].text}")
        if role == "user":
            pieces = _notices_apart(pieces, parts)
        key = self._occurrences.key(stamp)
        out.session.cwd = out.session.cwd or as_text(dig(data, "path", "cwd"))
        model = ""
        if role == "assistant":
            model = as_text(data.get("modelID") or first(as_row(data.get("model")), "modelID", "id"))
        self._last = Message(key, role, time, pieces, model=model, copyable=True, counted=role != "system")
        note_state(self._last, data, parts)
        out.add(self._last)
        if self._counts_usage:
            self._spend(self._last, data, parts)

    def _spend(self, message: Message, data: Row, parts: list[object]) -> None:
        # A message of several steps keeps only its last step's tokens.
        steps = [part for part in as_rows(parts) if part.get("type") == "step-finish" and "tokens" in part]
        model = message.model or self._out.session.model
        for number, step in enumerate(steps or [data]):
            usage = _usage(f"{message.key} {number}", message.time, model, as_row(step.get("tokens")), step.get("cost"))
            usage.provider = as_text(data.get("providerID") or dig(data, "model", "providerID"))
            if usage.tokens_in or usage.tokens_out or usage.cost:
                self._has_usage = True
            self._out.spend(usage)

    def end_turn(self, idle: Row | None = None) -> None:
        """End the turn at the last message, in the way that an `idle` row tells."""
        idle = idle or {}
        if self._last is None:
            return
        last = replace(self._last, ends_turn=True)
        if last.state is State.UNKNOWN:
            last.state = None
        if idle.get("outcome") == "interrupted":
            last.state = State.INTERRUPTED
        elif idle.get("outcome") == "failed" and last.state is not State.ERROR:
            note_error(last, idle.get("error"))
        self._out.add(last)

    def finish(self) -> None:
        """Count the session's own totals, if its messages had no usage."""
        if self._counts_usage and not self._has_usage:
            session = self._session
            facts = self._out.session
            tokens: Row = {name: session.get(f"tokens_{name}") for name in ("input", "output", "reasoning")}
            tokens["cache"] = {way: session.get(f"tokens_cache_{way}") for way in ("read", "write")}
            self._out.spend(_usage(session["id"], facts.started, facts.model, tokens, session.get("cost")))


def _describe(session: Row, program: str, facts: SessionFacts) -> None:
    title = as_text(session.get("title"))
    facts.native_id = session["id"]
    facts.name = facts.native_id
    facts.title = "" if _PLACEHOLDER_TITLE.match(title) else title
    facts.cwd = as_text(session.get("directory"))
    facts.started = moment(session.get("time_created") or dig(session, "time", "created"))
    facts.resume = [program, "--session", session["id"]] if program else []
    spawner = first(session, "parent_id", "parentID")
    facts.parent = as_text(spawner or session.get("fork_session_id"))
    if spawner:
        facts.relation = "subagent"
    elif facts.parent or _FORK_TITLE.search(title):
        facts.relation = "fork"


def _notices_apart(pieces: list[Piece], parts: list[object]) -> list[Piece]:
    """Narrow a prompt to the user's words. An `ignored` part is a note for the screen, as from a plugin."""
    rows = [as_row(part) for part in parts]
    if not any(part.get("ignored") for part in rows):
        return keep_own_words(pieces, lambda text: outside(_NOTICE_TAGS, text))
    sent = [piece for part in rows if not part.get("ignored") for piece in _pieces(part, Part.MESSAGE)]
    said = "\n".join(piece.text for piece in sent if piece.part is Part.MESSAGE)
    return keep_own_words(pieces, lambda _: outside(_NOTICE_TAGS, said))


def _pieces(part: Row, text_part: Part) -> Iterable[Piece]:
    kind = part.get("type")
    if kind == "text":
        yield Piece(Part.INJECTED if part.get("synthetic") else text_part, as_text(part.get("text")))
    elif kind == "reasoning":
        yield Piece(Part.REASONING, as_text(part.get("text")))
    elif kind == "subtask":
        yield Piece(Part.MESSAGE, as_text(part.get("prompt")))
    elif kind == "tool":
        state = as_row(part.get("state"))
        name = first(part, "tool", "name")
        call_id = first(part, "callID", "id")
        made = tool_call(name, state.get("input"), call_id)
        made.outcome = call_outcome(made, state)
        yield made
        error = dig(state, "error", "message") or state.get("error")
        output = state.get("output") or state.get("content") or error
        if output:
            yield tool_result(output, call_id, name, made.outcome)
    elif kind == "tool-invocation":
        call = as_row(part.get("toolInvocation"))
        yield tool_call(call.get("toolName"), call.get("args"), call.get("toolCallId"))
        if output := call.get("result"):
            yield tool_result(output, call.get("toolCallId"), call.get("toolName"))


def _usage(key: str, time: Time, model: str, tokens: Row, cost: object) -> Usage:
    return Usage(
        key,
        time,
        model,
        tokens_in=as_count(tokens.get("input")),
        tokens_out=as_count(tokens.get("output")) + as_count(tokens.get("reasoning")),
        cache_read=as_count(dig(tokens, "cache", "read")),
        cache_write=as_count(dig(tokens, "cache", "write")),
        cost=as_amount(cost),
        copyable=True,
    )
