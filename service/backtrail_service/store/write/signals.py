"""What messages say about their session's state. Nothing here touches the database.

A worker turns messages into signals without knowing what came before them. The writer then applies each to the
state that it has stored.
"""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail_service.facts import State
from backtrail_service.records import Message, Part
from backtrail_service.store.write.batch import Cue, Signal
from backtrail_service.store.write.packing import message_key, storable

_LONGEST_DETAIL = 8000  # far more than is shown, so that masking sees whole secrets


class LoggedState(NamedTuple):
    """Where a session stands by its log alone."""

    state: State = State.UNKNOWN
    detail: str = ""
    question_call: str | None = None
    """The id of the call that waits for its answer."""
    has_marked_end: bool = False


# Looking up an enum's member costs several times what a global does, and every message passes here.
_ANSWER = Cue.ANSWER
_BARE_END = Cue.BARE_END
_PROMPT = Cue.PROMPT
_QUESTION = Cue.QUESTION
_REPLY = Cue.REPLY
_RESULT = Cue.RESULT
_STATED = Cue.STATED
_STEP = Cue.STEP
_MESSAGE = Part.MESSAGE
_REASONING = Part.REASONING
_TOOL_CALL = Part.TOOL_CALL
_TOOL_RESULT = Part.TOOL_RESULT
_STARTS_WORK = (Cue.PROMPT, Cue.STEP)
_CONTINUES_WORK = (Cue.STEP, Cue.RESULT)
_CLOSES_QUESTION = (Cue.STATED, Cue.PROMPT, Cue.ANSWER, Cue.BARE_END)
_ENDS_TURN = (Cue.ANSWER, Cue.BARE_END)
_CUT_SHORT = (State.ERROR, State.INTERRUPTED)
_STATE_BY_CUE = {
    Cue.PROMPT: State.WORKING,
    Cue.STEP: State.WORKING,
    Cue.RESULT: State.WORKING,
    Cue.QUESTION: State.ASKING,
    Cue.ANSWER: State.DONE,
    Cue.BARE_END: State.DONE,
}


def signals_of(messages: Iterable[Message], salt: int, marks_turn_ends: bool, restarts: bool) -> list[Signal]:
    """Return the signals of messages. Most give none of their own, which keeps indexing quick."""
    signals: list[Signal] = []
    last = None
    may_be_asking = not restarts
    is_working = False
    for message in messages:
        cue = _cue_of(message, marks_turn_ends)
        if cue is None:
            continue
        if not (is_working and cue in _CONTINUES_WORK):
            if last:
                signals[-1].last_key = message_key(last, salt)
            signals.append(_signal(cue, message, salt))
            if cue is _QUESTION:
                may_be_asking = True
            elif cue in _CLOSES_QUESTION:
                may_be_asking = False
            is_working = cue in _STARTS_WORK and not may_be_asking
        last = message
    if last:
        signals[-1].last_key = message_key(last, salt)
    return signals


def state_after(before: LoggedState, signal: Signal) -> LoggedState:
    """Return the state to which a signal leads."""
    cue = signal.cue
    if cue in _CONTINUES_WORK:
        if before.question_call is not None and before.question_call not in signal.results:
            return before  # other calls go on beside the question
        if cue is _RESULT and before.state in (State.DONE, *_CUT_SHORT):
            return before  # a command can outlive its turn
    if cue is _BARE_END and before.state in _CUT_SHORT:
        return before
    if cue is _STATED:
        state = signal.state
    elif cue is _REPLY:
        state = State.WORKING if before.has_marked_end else State.UNKNOWN
    else:
        state = _STATE_BY_CUE[cue]
    return LoggedState(state, signal.detail, signal.question_call, before.has_marked_end or cue in _ENDS_TURN)


def _cue_of(message: Message, marks_turn_ends: bool) -> Cue | None:
    if message.state:
        return _STATED
    cue = None
    for piece in message.pieces:
        part = piece.part
        if part is _TOOL_CALL:
            if piece.question and piece.call_id not in _results(message):
                return _QUESTION
            cue = _STEP
        elif part is _TOOL_RESULT:
            cue = cue or _RESULT
        elif part is _REASONING:
            cue = cue or (_STEP if len(message.pieces) == 1 else None)
        elif part is _MESSAGE and piece.text:
            if message.role == "user":
                cue = _PROMPT
            elif message.role == "assistant":
                cue = _STEP if marks_turn_ends else _REPLY
    if message.ends_turn:
        return _ANSWER if cue else _BARE_END
    return cue


def _signal(cue: Cue, message: Message, salt: int) -> Signal:
    key = message_key(message, salt)
    signal = Signal(cue, key, key, storable(message.time.written), int(message.time.instant))
    if message.state:
        signal.state = State(message.state)
        signal.detail = storable(message.state_detail, _LONGEST_DETAIL)
    elif cue is _QUESTION:
        answered = _results(message)
        question = next(piece for piece in message.pieces if piece.question and piece.call_id not in answered)
        signal.detail = storable(question.question, _LONGEST_DETAIL)
        signal.question_call = storable(question.call_id)
    elif cue in _CONTINUES_WORK:
        signal.results = _results(message)
    return signal


def _results(message: Message) -> tuple[str, ...]:
    """Return the ids of the calls that a message answers."""
    return tuple(piece.call_id for piece in message.pieces if piece.part is Part.TOOL_RESULT)
