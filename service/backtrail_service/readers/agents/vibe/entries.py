"""The entries of Vibe 3's history, as messages. An entry is updated in place until it is complete."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.shapes.actions import question_of
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.digests import content_digest, digest
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, INTERRUPTED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.renamed_arguments import renamed_call
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.shapes.turn_ends import turn_end
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_text, dig, first
from backtrail_service.records import Message, Part, Piece, Time

_ENDINGS = {"completed": SUCCEEDED, "failed": FAILED, "skipped": DECLINED, "cancelled": INTERRUPTED}
_CUT_SHORT = {"failed": State.ERROR, "interrupted": State.INTERRUPTED}


def messages_of(entries: Iterable[Row], latest_turn: Row, out: Transcript) -> list[Message]:
    """Return a history's messages in the order in which they happened, so that new ones come last."""
    turns: dict[str, list[Message]] = defaultdict(list)
    conversation = ""
    for entry in entries:
        with skip_if_odd(out):
            for message in _entry_messages(entry):
                if entry["type"] == "message" and dig(entry, "outcome", "type") != "discarded":
                    # A fork copies the conversation under new ids, so a message goes by all that was said up to it.
                    conversation = digest(conversation, content_digest(message.role, message.pieces))
                    message.key = conversation
                    message.copyable = True
                message.model = out.session.model if message.role == "assistant" else ""
                turns[as_name(entry.get("turnId"))].append(message)
    for turn, messages in turns.items():
        standing = latest_turn if latest_turn.get("id") == turn else {}
        if turn and standing.get("status") != "in_progress":
            messages.append(_end_of(turn, max(messages, key=_instant).time, standing))
    return sorted((message for messages in turns.values() for message in messages), key=_instant)


def _instant(message: Message) -> int:
    return message.time.instant


def _end_of(turn: str, time: Time, standing: Row) -> Message:
    """Return a turn's end. Only the latest turn has a `standing` that tells how it went."""
    end = turn_end(f"{turn} end", time)
    end.state = _CUT_SHORT.get(as_text(standing.get("status")))
    end.state_detail = as_text(dig(standing, "error", "message"))
    return end


def _entry_messages(entry: Row) -> Iterator[Message]:
    kind = entry["type"]
    if kind == "effect":
        yield from _call_and_result(entry)
    elif kind == "callback":
        yield from _question_and_answer(entry)
    elif entry.get("generationStatus") == "in_progress":
        return  # text that is still being streamed
    elif kind == "reasoning":
        pieces = [Piece(Part.REASONING, as_text(entry.get("text")))]
        yield Message(entry["id"], "assistant", moment(entry.get("updatedAt")), pieces, counted=False)
    elif kind == "message":
        role = entry["role"]
        pieces = content_pieces(entry.get("content"), Part.INJECTED if role == "system" else Part.MESSAGE)
        yield Message(entry["id"], role, moment(entry.get("updatedAt")), pieces)


def _call_and_result(entry: Row) -> Iterator[Message]:
    key = entry["id"]
    detail = entry["detail"]
    tool = as_text(detail.get("toolName")).removeprefix("file_system.")
    call = renamed_call(tool, detail.get("input"), key, {"content": "edits"} if tool == "search_replace" else {})
    yield Message(key, "assistant", moment(entry.get("createdAt")), [call])
    state = entry["state"]
    if state["status"] in _ENDINGS:
        result = tool_result(_output(state, call), key, tool, _outcome(state, call))
        yield Message(f"{key} result", "tool", moment(entry.get("updatedAt")), [result])


def _output(state: Row, call: Piece) -> object:
    fields = as_row(dig(state, "output", "structured_content"))
    if call.command and "stdout" in fields:
        return as_text(fields["stdout"]) + as_text(fields.get("stderr"))
    failure = dig(state, "error", "message")
    return failure or fields or first(state, "outputText", "reason") or dig(state, "output", "content")


def _outcome(state: Row, call: Piece) -> Outcome | None:
    """Return how a call ended. A command is `completed` whatever its exit code."""
    if not call.command or state["status"] != "completed":
        return _ENDINGS[state["status"]]
    fields = as_row(dig(state, "output", "structured_content"))
    return FAILED if fields.get("timed_out") else exit_outcome(fields.get("returncode"))


def _question_and_answer(entry: Row) -> Iterator[Message]:
    """Yield the states of a wait for the user. The call that it concerns has an entry of its own."""
    key = entry["id"]
    question = question_of("ask_user_question", as_row(dig(entry, "detail", "request"))) or as_text(entry.get("title"))
    asked = moment(entry.get("createdAt"))
    yield Message(key, "assistant", asked, [], counted=False, state=State.ASKING, state_detail=question)
    if dig(entry, "state", "status") != "open":
        answered = moment(entry.get("updatedAt"))
        yield Message(f"{key} answer", "user", answered, [], counted=False, state=State.WORKING)
