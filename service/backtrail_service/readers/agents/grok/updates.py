"""Grok Build's log of the updates that it sent to the screen, in the Agent Client Protocol."""

from dataclasses import dataclass, field
from functools import partial

from backtrail_service.facts import State
from backtrail_service.readers.agents.grok.common import describe, identify, prompt_pieces
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.outcomes import FAILED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.streamed_replies import StreamedReplyReader
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Part, Piece

_FRAGMENTS = {"agent_message_chunk": "text", "agent_thought_chunk": "think"}
_CUT_SHORT = {"cancelled": State.INTERRUPTED, "error": State.ERROR, "rate_limit": State.ERROR}
_COUNTERS = Counters("inputTokens", "outputTokens", "cachedReadTokens", "cacheCreationTokens", sent_includes_cache=True)
_TICKS_A_DOLLAR = 10**10


@dataclass
class UpdatesReader(StreamedReplyReader):
    agent = "grok"
    marks_turn_ends = False  # the first releases did not

    prompt: Row = field(default_factory=dict)
    """The prompt whose chunks are arriving: its `text`, `time`, `line` and `index`."""

    @classmethod
    def claims(cls, row: Row) -> bool:
        return "timestamp" in row and bool(dig(row, "params", "update", "sessionUpdate"))

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return log.stem == "updates"  # any agent that speaks the protocol can log such rows

    def begin(self, log: Log, out: Transcript) -> None:
        identify(log, out.session)
        self.model = out.session.model

    def read(self, row: Row, line: int, out: Transcript) -> None:
        update = as_row(dig(row, "params", "update"))
        kind = as_text(update.get("sessionUpdate"))
        time = dig(row, "params", "_meta", "agentTimestampMs") or row.get("timestamp")
        text = as_text(dig(update, "content", "text"))
        self.model = as_text(dig(update, "_meta", "modelId")) or self.model
        if text and dig(update, "_meta", "hostTurn"):
            self.add_whole("system", [Piece(Part.INJECTED, text)], time, line, out)
        elif kind == "user_message_chunk":
            self._extend_prompt(text, dig(update, "_meta", "promptIndex"), time, line, out)
            return
        elif kind in _FRAGMENTS:
            self.add_fragment(_FRAGMENTS[kind], text, time, line, out)
        elif kind in ("tool_call", "tool_call_update"):
            self._read_tool(update, time, line, out)
        elif kind == "turn_completed":
            self._complete_turn(update, time, line, out)
        elif kind != "rewind_marker":
            return  # bookkeeping can come between a prompt's chunks
        self.prompt = {}

    def catch_up(self, log: Log, out: Transcript) -> None:
        super().catch_up(log, out)
        describe(log, out.session)

    def _extend_prompt(self, text: str, index: object, time: object, line: int, out: Transcript) -> None:
        if not self.prompt or self.prompt["index"] != index:
            self.prompt = {"text": "", "time": time, "line": line, "index": index}
        self.prompt["text"] += text
        self.add_whole("user", prompt_pieces(self.prompt["text"]), self.prompt["time"], self.prompt["line"], out)

    def _read_tool(self, update: Row, time: object, line: int, out: Transcript) -> None:
        call_id = update.get("toolCallId")
        if update["sessionUpdate"] == "tool_call":
            if self.has_results:
                self.end_step(out)
            name = dig(update, "_meta", "x.ai/tool", "name") or update.get("title")
            self.add_call(name, update.get("rawInput"), call_id, time, line)
        if update.get("status") in ("completed", "failed"):
            texts = [dig(block, "content", "text") for block in as_rows(update.get("content"))]
            result = tool_result(texts or update.get("rawOutput"), call_id)
            self.add_result(result, time, line, out, judge=partial(self._judge_result, update))

    def _judge_result(self, update: Row, result: Piece) -> None:
        exited = exit_outcome(dig(update, "rawOutput", "exit_code"))
        if update["status"] == "failed":
            result.outcome = exited if exited and exited.exit_code else FAILED
        else:
            result.outcome = exited if self.answers_command(result) else SUCCEEDED

    def _complete_turn(self, update: Row, time: object, line: int, out: Transcript) -> None:
        if state := _CUT_SHORT.get(as_text(update.get("stop_reason"))):
            self.end_step(out)
            self.hold(state, as_text(first(update, "agent_result", "error")) if state is State.ERROR else "")
        self.end_turn(time, line, out)
        total = as_row(update.get("usage"))
        turn = as_name(update.get("prompt_id")) or f"{as_name(time)} {line}"
        for model, counts in (as_row(total.get("modelUsage")) or {self.model: total}).items():
            out.spend(_COUNTERS.usage(counts, f"{turn} {model}", moment(time), model, _dollars(counts), copyable=True))


def _dollars(counts: object) -> float:
    ticks = dig(counts, "costUsdTicks")  # too large for `as_amount` from about $110
    return ticks / _TICKS_A_DOLLAR if isinstance(ticks, int) and ticks > 0 else 0.0
