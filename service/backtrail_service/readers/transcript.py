"""Where a reader puts one session."""

from collections.abc import Callable
from typing import Self

from backtrail_service.facts import Outcome
from backtrail_service.readers.hook_text import with_hook_text_apart
from backtrail_service.records import Message, Part, Piece, SessionFacts, Usage

# Looking up an enum's member costs several times what a global does, and every message passes here.
_MESSAGE = Part.MESSAGE
_TOOL_CALL = Part.TOOL_CALL
_TOOL_RESULT = Part.TOOL_RESULT
_OPENING_CHARACTERS = 2000  # far more than a title shows, so that masking sees whole secrets
_PENDING_ECHOES = 64
_MESSAGE_OVERHEAD = 400


class Transcript:
    """Collects a session's messages until ingest takes them.

    Set `session.native_id` before adding messages. As a context manager it marks the session as read to
    its end, so that it is stored even if the rest of the file fails.
    """

    def __init__(self, slot: str, session: SessionFacts, on_growth: Callable[[int], None]) -> None:
        self.slot = slot
        self.session = session
        self.fingerprint = ""
        self.messages: dict[str, Message] = {}
        self.usages: dict[str, Usage] = {}
        self.links: set[str] = set()
        self.invalid = 0
        """How many lines or rows could not be read."""
        self.opening = ""
        """The first thing that the user said."""
        self.echo_calls: list[str] = []
        """The ids of the latest calls that ran backtrail, whose results are echoes too."""
        self.restarts = True
        """What it holds is the start of the session, not a continuation."""
        self.is_complete = False
        self.open_calls: dict[str, Piece] = {}
        """By id, the calls among `messages`. Those without an id go by "", so a result answers the last."""
        self.late_outcomes: dict[str, Outcome] = {}
        """By id, the outcomes of calls that ingest has already taken."""
        self._on_growth = on_growth

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.is_complete = error_type is None

    def add(self, message: Message) -> None:
        """Add a message, in the place of any earlier one with its key."""
        if message.role not in ("assistant", "tool"):
            message.pieces = with_hook_text_apart(message.pieces)
        size = _MESSAGE_OVERHEAD
        # Every piece of every log passes here, so one loop measures, settles calls, marks echoes and finds the opening.
        for piece in message.pieces:
            size += len(piece.text)
            if piece.part is _TOOL_CALL:
                self.open_calls[piece.call_id] = piece
            elif piece.outcome:
                self.settle(piece.call_id, piece.outcome)
            if piece.echo and piece.part is not Part.INJECTED:
                self.echo_calls = [*self.echo_calls[-_PENDING_ECHOES:], piece.call_id]
            elif self.echo_calls and piece.part is _TOOL_RESULT and piece.call_id in self.echo_calls:
                piece.echo = True
                if not piece.call_id:  # without ids, a result answers the call before it
                    self.echo_calls.remove("")
            elif not self.opening and piece.part is _MESSAGE and message.role == "user":
                self.opening = piece.text.strip()[:_OPENING_CHARACTERS]
        if not self.session.started.instant:
            self.session.started = message.time
        if message.model:
            self.session.model = message.model
        if earlier := self.messages.get(message.key):
            message.line = earlier.line
        self.messages[message.key] = message
        self._on_growth(size)

    def settle(self, call_id: str, outcome: Outcome) -> None:
        """Say how a call ended, where no result says so: as for a command that ran on in the background.

        The first outcome of a call stands.
        """
        call = self.open_calls.get(call_id)
        if call is None:
            self.late_outcomes.setdefault(call_id, outcome)
        elif call.outcome is None:
            call.outcome = outcome

    def spend(self, usage: Usage) -> None:
        """Record a request's tokens, unless it has none, or one with its key had more output."""
        if usage.tokens_in or usage.tokens_out or usage.cache_read or usage.cache_write or usage.cost:
            earlier = self.usages.get(usage.key)
            if earlier is None or usage.tokens_out >= earlier.tokens_out:
                self.usages[usage.key] = usage

    def link(self, token: str) -> None:
        """Say that this session may share copyable messages with others that name the same token.

        Every session names its own native id, and a fork its parent's. Where a log does not say that it
        is a fork, name the key of its first message.
        """
        self.links.add(token)
