"""VS Code's chat session: a list of requests, each a prompt with the whole of its reply."""

import re
from collections.abc import Iterator

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import as_blocks, join_text
from backtrail_service.readers.shapes.editors import uri_path
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, Time, Usage

_VERSIONS = (None, 1, 2, 3)
# The values of `modelState`.
_COMPLETE = 1
_CANCELLED = 2
_FAILED = 3
_NEEDS_INPUT = 4
_FINISHED_STATES = (_COMPLETE, _CANCELLED, _FAILED)
_SKIPPED = 5  # a value of `isConfirmed.type`
_BUTTON = re.compile(r'@\w+ (?:Try Again|(?:Continue|Pause|Cancel): "Continue to iterate\?")')
_INVOCATION = "toolInvocationSerialized"


def read_chat(chat: Row, log: Log, out: Transcript) -> None:
    """Put a whole chat into the transcript."""
    if chat.get("version") not in _VERSIONS:
        log.report("has a format version that is not known, so parts of it may be missing")
    requests = chat["requests"]
    facts = out.session
    facts.native_id = as_text(chat.get("sessionId")) or facts.name
    facts.title = as_text(first(chat, "customTitle", "computedTitle"))
    facts.started = moment(chat.get("creationDate"))
    time = facts.started if facts.started.instant else log.modified
    for position, request in enumerate(requests, 1):
        if not isinstance(request, dict):
            out.invalid += 1
            continue
        # A fork's copies get new ids and keep their times.
        is_dated = bool(request.get("timestamp"))
        time = moment(request["timestamp"]) if is_dated else guessed(time)
        key = f"{position} {time.instant}" if is_dated else str(position)
        prompt = as_text(dig(request, "message", "text") or request.get("message"))
        if is_dated and position == 1:
            out.link(f"{key} {prompt}")
        part = Part.MESSAGE if _is_typed(request, prompt) else Part.INJECTED
        out.add(Message(f"{key} asked", "user", time, [Piece(part, prompt)], line=position, copyable=is_dated))
        with skip_if_odd(out):
            _add_reply(request, key, time, position, out)


def _is_typed(request: Row, prompt: str) -> bool:
    """Whether the user wrote the prompt. A click on a button in a reply is sent as one too."""
    return not (request.get("isSystemInitiated") or request.get("confirmation") or _BUTTON.fullmatch(prompt))


def _add_reply(request: Row, key: str, time: Time, position: int, out: Transcript) -> None:
    is_dated = bool(request.get("timestamp"))
    result = as_row(request.get("result"))
    details = request | result | as_row(result.get("metadata"))
    model = as_text(first(details, "resolvedModel", "modelId")).removeprefix("copilot/")
    is_over = bool(result or request.get("isCanceled")) or dig(request, "modelState", "value") in _FINISHED_STATES
    pieces = _reply_pieces(as_rows(request.get("response")), details)
    if pieces or is_over:
        reply = Message(
            f"{key} answered",
            "assistant",
            time,
            pieces,
            line=position,
            model=model,
            copyable=is_dated,
            ends_turn=is_over,
        )
        _set_state(request, reply)
        out.add(reply)
    counts = as_row(details.get("usage")) | details
    vendor, slash, _ = as_text(details.get("modelId")).partition("/")
    usage = Usage(
        key,
        time,
        model,
        tokens_in=as_count(counts.get("promptTokens")),
        tokens_out=as_count(first(counts, "outputTokens", "completionTokens")),
        copyable=is_dated,
        provider=vendor if slash else "",
    )
    out.spend(usage)


def _set_state(request: Row, reply: Message) -> None:
    """Set where the chat stands after a reply. One message holds all of it, so its pieces do not tell."""
    model_state = dig(request, "modelState", "value")
    error = as_row(dig(request, "result", "errorDetails"))
    if request.get("isCanceled") or model_state == _CANCELLED or error.get("message") == "Canceled":
        reply.state = State.INTERRUPTED
    elif error or model_state == _FAILED:
        reply.state = State.ERROR
        reply.state_detail = as_text(error.get("message"))
    elif model_state == _NEEDS_INPUT:
        reply.state = State.ASKING
    else:
        reply.state = State.DONE if reply.ends_turn else State.WORKING


def _reply_pieces(items: list[Row], details: Row) -> list[Piece]:
    pieces: list[Piece] = []
    edited: list[str] = []
    sent_calls = iter(_sent_calls(items, details))
    for item in items:
        kind = item.get("kind")
        if kind in (None, "markdownContent", "markdownVuln", "inlineReference"):
            # Text is cut wherever it refers to a file, also within a sentence.
            text = _reference(item) if kind == "inlineReference" else _markdown(item.get("content") or item)
            if pieces and pieces[-1].part is Part.MESSAGE:
                pieces[-1].text += text
            else:
                pieces.append(Piece(Part.MESSAGE, text))
        elif kind == "thinking":
            thought = "".join(map(as_text, as_blocks(item.get("value"))))
            pieces.append(Piece(Part.REASONING, thought))
        elif kind == _INVOCATION:
            pieces += _tool_pieces(item, next(sent_calls), details)
        elif kind in ("textEditGroup", "notebookEditGroup"):
            edited.append(uri_path(item.get("uri")))
            _confirm_edit(item, pieces)
    pieces.append(Piece(Part.SUMMARY, as_text(dig(details, "summary", "text"))))
    pieces = join_text(pieces)
    _attach_edits(edited, pieces)
    return pieces


def _confirm_edit(group: Row, pieces: list[Piece]) -> None:
    """Mark the last call as applied, if this group of the editor's changes is to its file."""
    call = next((piece for piece in reversed(pieces) if piece.part is Part.TOOL_CALL), None)
    has_changes = any(as_blocks(group.get("edits")))
    if call and call.changes and has_changes and call.files == (uri_path(group.get("uri")),):
        call.outcome = call.outcome or SUCCEEDED


def _attach_edits(edited: list[str], pieces: list[Piece]) -> None:
    """Put the edited files that no tool call names on the first piece that can hold them."""
    named = {path for piece in pieces if piece.edits for path in piece.files}
    unnamed = tuple(path for path in dict.fromkeys(edited) if path and path not in named)
    if not unnamed:
        return
    for piece in pieces:
        if not piece.files and piece.part is not Part.REASONING:
            piece.files = unnamed
            piece.edits = True
            return


def _sent_calls(items: list[Row], details: Row) -> list[Row]:
    """Return what the model sent for each call that was shown. Older builds give the two different ids."""
    shown = [as_text(item.get("toolCallId")) for item in items if item.get("kind") == _INVOCATION]
    sent = [call for each in as_rows(details.get("toolCallRounds")) for call in as_rows(each.get("toolCalls"))]
    by_id = {_plain_id(call.get("id")): call for call in sent}
    matched = [by_id.get(_plain_id(call_id), {}) for call_id in shown]
    return sent if len(sent) == len(shown) and not any(matched) else matched


def _plain_id(call_id: object) -> str:
    return as_text(call_id).partition("__vscode")[0]


def _arguments(item: Row, sent: Row) -> Row:
    """Return a call's arguments, filled in from what the screen showed of it."""
    specific = as_row(item.get("toolSpecificData"))
    label = first(item, "invocationMessage", "pastTenseMessage")
    arguments = as_row(unwrap(sent.get("arguments") or specific.get("rawInput")))
    command = dig(specific, "commandLine", "original") or specific.get("command") or arguments.get("command")
    arguments |= {"command": command, "shown": _markdown(label) or None}
    uris = list(as_row(dig(label, "uris")).values())
    if len(uris) == 1 and "filePath" not in arguments:
        arguments.setdefault("path", uri_path(uris[0]))
    return arguments


def _tool_pieces(item: Row, sent: Row, details: Row) -> Iterator[Piece]:
    tool = item.get("toolId")
    call_id = item.get("toolCallId")
    call = tool_call(tool, _arguments(item, sent), call_id)
    call.outcome = _outcome(item)
    yield call
    specific = as_row(item.get("toolSpecificData"))
    outputs = (
        dig(details, "toolCallResults", as_text(sent.get("id") or call_id), "content"),
        dig(specific, "terminalCommandOutput", "text"),
        dig(item, "resultDetails", "output"),
        specific.get("result"),
    )
    for output in outputs:
        if text := _result_text(output):
            yield tool_result(text, call_id, tool, call.outcome)
            return


def _outcome(item: Row) -> Outcome | None:
    """Return how a call ended. `isComplete` is true of every saved call, and one that awaits approval looks denied."""
    if exited := exit_outcome(dig(item, "toolSpecificData", "terminalCommandState", "exitCode")):
        return exited
    if dig(item, "isConfirmed", "type") == _SKIPPED:
        return DECLINED
    return FAILED if dig(item, "resultDetails", "isError") else None


def _result_text(value: object) -> str:
    """Return the text of a result, which may be a tree of prompt elements with text at its leaves."""
    if isinstance(value, list):
        return "".join(map(_result_text, value))
    if isinstance(value, dict):
        if value.get("mimeType") and not value.get("isText"):
            return ""
        return _result_text(first(value, "text", "value", "node", "children"))
    return as_text(value)


def _markdown(value: object) -> str:
    return as_text(value.get("value") if isinstance(value, dict) else value)


def _reference(item: Row) -> str:
    """Return the name of the file or symbol that a reply refers to."""
    target = item.get("inlineReference")
    if name := as_text(item.get("name") or dig(target, "name")):
        return name
    path = uri_path(dig(target, "uri") or target).replace("\\", "/")
    return path.rpartition("/")[2]
