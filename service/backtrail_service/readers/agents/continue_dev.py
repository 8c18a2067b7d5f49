"""Continue, in an editor or as `cn`: a JSON document for each session, whose messages have no ids or times."""

import re
from itertools import accumulate

from backtrail_service.facts import Outcome
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces, join_text
from backtrail_service.readers.shapes.completions import completion_pieces, function_call
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.editors import uri_path
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import DECLINED, EXIT_CODE, FAILED, OUTPUT, SUCCEEDED, judge, opening
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout, Root

_INDEX = "sessions.json"
_HARNESS = HarnessText(tags=("context(?= name=)", "system-reminder"))
_ERRORS = (opening(rf"(?:Error executing tool \w+: )?Error \(exit code {EXIT_CODE}\): {OUTPUT}"),)
_EDITOR_EXIT = re.compile(f"Command failed with exit code {EXIT_CODE}")
_PLACEHOLDER_TITLES = ("Untitled Session", "New Session")


class ContinueReader(DocumentReader):
    agent = "continue"
    version = 2
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        document = as_row(log.json)
        history = document.get("history")
        has_messages = any("message" in item for item in as_rows(history))
        return "sessionId" in document and (history == [] or has_messages)

    def read(self, log: Log) -> None:
        document = log.json
        out = log.transcript()
        _describe(document, log, out)
        time = guessed(out.session.started)
        key = ""
        answered: set[str] = set()
        prompt_sizes: list[int] = []
        for position, item in enumerate(document["history"], 1):
            said = as_row(dig(item, "message"))
            if not said:
                out.invalid += 1
                continue
            # Each key covers all that came before, so only a copy of the whole history shares it.
            key = digest(key, [said.get(name) for name in ("role", "content", "toolCalls", "usage")])
            with skip_if_odd(out):
                message = _message(key, item, time, position, answered)
                if message.pieces:
                    out.add(message)
                if counts := as_row(said.get("usage")):
                    # Unrelated sessions may open with the same words, but not at the same price too.
                    if not prompt_sizes:
                        out.link(key)
                    prompt_sizes.append(as_count(first(counts, "prompt_tokens", "promptTokens")))
                    usage = _usage(key, time, message.model or out.session.model, counts)
                    usage.provider = as_text(_prompt_log(item).get("modelProvider"))
                    out.spend(usage)
        totals = as_row(document.get("usage"))
        if not prompt_sizes:
            out.spend(_usage(out.session.native_id, time, out.session.model, totals))
        elif _counts_only_the_last(totals, prompt_sizes):
            out.session.relation = "fork"


def _describe(document: Row, log: Log, out: Transcript) -> None:
    session = out.session
    title = as_text(document.get("title"))
    session.native_id = as_text(document["sessionId"]) or log.stem
    session.title = "" if title in _PLACEHOLDER_TITLES else title
    session.cwd = uri_path(document.get("workspaceDirectory"))
    session.model = as_text(document.get("chatModelTitle"))
    session.started = _creation(log, session.native_id)
    session.resume = ["cn", "--fork", session.native_id]  # `--resume` takes no id, and opens the latest


def _creation(log: Log, session_id: str) -> Time:
    """Return when the session was created, by the index beside it, or else the file's time."""
    for entry in as_rows(unwrap(log.beside(_INDEX))):
        if entry.get("sessionId") != session_id:
            continue
        created = moment(entry.get("dateCreated"))
        if created.instant:
            # The date is final, while the index is rewritten whenever any session is.
            del log.side_files[log.depend_on(_INDEX)]
            return created
    return log.modified


def _counts_only_the_last(totals: Row, prompt_sizes: list[int]) -> bool:
    """Whether the total leaves out the first requests, which is the only sign that a fork copied them."""
    total = as_count(totals.get("promptTokens"))
    return 0 < total < sum(prompt_sizes) and total in accumulate(reversed(prompt_sizes))


def _message(key: str, item: Row, time: Time, position: int, answered: set[str]) -> Message:
    """Return the message of one history item.

    `answered` has the calls whose results the last reply holds, which an editor repeats as messages.
    A reply updates it.
    """
    said = item["message"]
    role = as_text(said.get("role"))
    if role == "thinking":
        thoughts = content_pieces(said.get("content"), Part.REASONING)
        return Message(key, "assistant", time, thoughts, position, copyable=True, counted=False)
    pieces = completion_pieces(said)
    if role == "user":
        pieces = _HARNESS.set_apart(pieces)
    message = Message(key, role, time, pieces, position, copyable=True)
    if role == "tool":
        message.pieces = [piece for piece in pieces if piece.call_id not in answered]
    elif role == "assistant":
        message.pieces = _reply_pieces(item, pieces)
        message.ends_turn = is_final_answer(role, message.pieces)
        logged_model = dig(_prompt_log(item), "completionOptions", "model")
        message.model = as_text(dig(said, "usage", "model") or logged_model)
        answered.clear()
        answered.update(piece.call_id for piece in message.pieces if piece.part is Part.TOOL_RESULT)
    elif attached := _contents(item.get("contextItems")):
        message.pieces = join_text([*pieces, Piece(Part.INJECTED, attached)])
    if summary := as_text(item.get("conversationSummary")):  # `cn` also writes it as the message
        others = [piece for piece in message.pieces if piece.text != summary]
        message.pieces = [*others, Piece(Part.SUMMARY, summary)]
    return message


def _reply_pieces(item: Row, said: list[Piece]) -> list[Piece]:
    thought = as_text(dig(item, "reasoning", "text"))
    pieces = [Piece(Part.REASONING, thought), *said] if thought else list(said)
    called = {piece.call_id for piece in said if piece.part is Part.TOOL_CALL}
    for state in as_rows(item.get("toolCallStates") or [item.get("toolCallState")]):
        call = function_call(as_row(state.get("toolCall")))
        if call.tool and call.call_id not in called:
            pieces.append(call)
        if output := _contents(state.get("output")):
            result = tool_result(output, state.get("toolCallId") or call.call_id, call.tool)
            _judge_result(state, call, result)
            pieces.append(result)
    return pieces


def _judge_result(state: Row, call: Piece, result: Piece) -> None:
    """Set a result's outcome. A command can be `done` although it failed, so that says nothing of it."""
    status = state.get("status")
    if status == "errored":
        judge(result, _ERRORS, otherwise=FAILED)
    elif status == "canceled":
        result.outcome = DECLINED
    elif status == "done" and not call.command:
        result.outcome = SUCCEEDED
    elif status == "done":
        notes = " ".join(as_text(item.get("status")) for item in as_rows(state.get("output")))
        if exited := _EDITOR_EXIT.search(notes):
            result.outcome = Outcome.of_exit(int(exited["code"]))


def _prompt_log(item: Row) -> Row:
    """Return the first request that an editor logged for a reply, or an empty row."""
    logs = as_rows(item.get("promptLogs"))
    return logs[0] if logs else {}


def _contents(context_items: object) -> str:
    texts = [as_text(item.get("content")) for item in as_rows(context_items)]
    return "\n".join(text for text in texts if text)


def _usage(key: str, time: Time, model: str, counts: Row) -> Usage:
    details = as_row(first(counts, "prompt_tokens_details", "promptTokensDetails"))
    cached = as_count(first(details, "cached_tokens", "cache_read_tokens", "cachedTokens"))
    written = as_count(first(details, "cache_write_tokens", "cacheWriteTokens"))
    uncached = max(as_count(first(counts, "prompt_tokens", "promptTokens")) - cached - written, 0)
    output = as_count(first(counts, "completion_tokens", "completionTokens"))
    cost = as_amount(counts.get("cost_cents")) / 100 or as_amount(counts.get("totalCost"))
    return Usage(
        key,
        time,
        model,
        tokens_in=uncached,
        tokens_out=output,
        cache_read=cached,
        cache_write=written,
        cost=cost,
        copyable=True,
    )


AGENT = Agent(
    roots=(
        Root(
            "continue-sessions",
            ("~/.continue/sessions", "~/.config/continue/sessions", "$CONTINUE_GLOBAL_DIR/sessions"),
            "json",
            Layout(("*.json",), skip=(_INDEX,)),
            agent="continue",
        ),
    ),
    readers=(ContinueReader,),
)
