"""A state that outlasts the rows which follow it."""

from dataclasses import dataclass

from backtrail_service.facts import State
from backtrail_service.records import Message, Part


@dataclass(kw_only=True)
class StateHolder:
    """Keeps an error, an interruption or an open question from being hidden by late results and closing rows.

    Its fields are part of a line reader's state.
    """

    held_state: str = ""
    held_detail: str = ""
    awaited_call: str = ""
    """The call whose result ends the asking."""

    def hold(self, state: State, detail: str = "", call_id: str = "") -> None:
        """Give this state to the next messages, until `release` or the result of `call_id`."""
        self.held_state = state.value
        self.held_detail = detail
        self.awaited_call = call_id

    def release(self) -> None:
        self.held_state = ""
        self.held_detail = ""
        self.awaited_call = ""

    def apply_held_state(self, message: Message) -> None:
        """Set a message's state, if one is held."""
        if not self.held_state:
            return
        if self.held_state == State.ASKING and (message.ends_turn or self._is_answer(message)):
            self.release()
            return
        message.state = State(self.held_state)
        message.state_detail = self.held_detail

    def _is_answer(self, message: Message) -> bool:
        return any(piece.part is Part.TOOL_RESULT and piece.call_id == self.awaited_call for piece in message.pieces)
