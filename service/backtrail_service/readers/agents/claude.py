"""Claude Code: a JSONL file for each session and sub-agent, one row for each content block."""

from dataclasses import dataclass

from backtrail_service.readers.base import Agent, LineReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_row, as_rows, as_text, dig, unwrap
from backtrail_service.records import Message, Part, Piece, Time, Usage
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers(
    "system-reminder",
    "ide_[a-z_]+",
    "command-(?:name|message)",
    "local-command-[a-z]+",
    "bash-std(?:out|err)",
    "task-notification",
    "user-prompt-submit-hook",
)
_OWN_ROW_TYPES = ("queue-operation", "file-history-snapshot", "api-request-route", "custom-title", "last-prompt")
_TURN_ENDINGS = ("end_turn", "stop_sequence", "refusal")
_INTERRUPTION = "[Request interrupted by user"


@dataclass
class ClaudeReader(LineReader):
    agent = "claude"

    is_subagent: bool = False
    has_custom_title: bool = False
    is_linked: bool = False

    @classmethod
    def claims(cls, row: Row) -> bool:
        kind = row.get("type")
        is_turn = kind in ("user", "assistant") and "uuid" in row and "content" in as_row(row.get("message"))
        return is_turn or kind in _OWN_ROW_TYPES or (kind == "summary" and "leafUuid" in row)

    def begin(self, log: Log, out: Transcript) -> None:
        self.is_subagent = log.stem.startswith("agent-")
        out.session.native_id = log.stem.removeprefix("agent-")
        if self.is_subagent:
            out.session.relation = "subagent"
        else:
            out.session.resume = ["claude", "--resume", log.stem]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind, session = row.get("type"), out.session
        if not session.started.instant:
            session.started = moment(row.get("timestamp"))
        if kind in ("user", "assistant"):
            self._note_origin(row, out)
            (self._reply if kind == "assistant" else self._prompt)(row, line, out)
        elif kind == "attachment":
            self._attachment(row, line, out)
        elif kind == "system" and row.get("subtype") == "turn_duration":
            out.add(_message(row, line, "assistant", [], counted=False, ends_turn=True))
        elif kind == "custom-title":
            session.title, self.has_custom_title = as_text(row.get("customTitle")), True
        elif kind == "ai-title" and not self.has_custom_title:
            session.title = as_text(row.get("aiTitle"))
        elif kind is None and isinstance(row.get("message"), dict):
            out.invalid += 1

    def catch_up(self, log: Log, out: Transcript) -> None:
        if self.is_subagent:
            out.session.title = as_text(dig(log.json_beside(f"{log.stem}.meta.json"), "description"))
            return
        # Compaction and other requests of the harness are logged apart from the conversation.
        model = ""
        for text in log.beside(log.stem, "subagents", "model-calls", "calls.jsonl.record").splitlines():
            row = as_row(unwrap(text))
            model = as_text(dig(row, "attachment", "sent", "model")) or model
            if answer := as_row(dig(row, "attachment", "came")):
                key = as_text(answer.get("requestId") or row.get("uuid"))
                out.spend(_usage(key, moment(row.get("timestamp")), model, as_row(answer.get("usage")), None))

    def _note_origin(self, row: Row, out: Transcript) -> None:
        session = out.session
        session.cwd = session.cwd or as_text(row.get("cwd"))
        session.branch = as_text(row.get("gitBranch")) or session.branch
        # A copy that does not name its original starts where that did, or at one of its compactions.
        if (not self.is_linked or row.get("isCompactSummary")) and (uuid := as_text(row.get("uuid"))):
            self.is_linked = True
            out.link(uuid)
        if self.is_subagent:
            session.parent = session.parent or as_text(row.get("sessionId"))
        elif (
            origin := as_text(row.get("requestSessionId") or dig(row, "forkedFrom", "sessionId"))
        ) and origin != row.get("sessionId"):
            session.parent, session.relation = origin, "fork"

    def _prompt(self, row: Row, line: int, out: Transcript) -> None:
        part = Part.SUMMARY if row.get("isCompactSummary") else Part.INJECTED if row.get("isMeta") else Part.MESSAGE
        pieces = content_pieces(row["message"].get("content"), part, _WRAPPERS)
        interrupted = False
        for piece in pieces:
            if piece.part is Part.MESSAGE:
                interrupted = piece.text.startswith(_INTERRUPTION)
                piece.part = Part.INJECTED if interrupted else Part.MESSAGE
                piece.text = _typed_text(piece.text)
        out.add(
            _message(row, line, "user", [piece for piece in pieces if piece.text or piece.call_id], True, interrupted)
        )

    def _reply(self, row: Row, line: int, out: Transcript) -> None:
        reply = row["message"]
        pieces = content_pieces(reply.get("content"))
        # Every row of a reply repeats its stop reason, and the text comes last.
        is_last = reply.get("stop_reason") in _TURN_ENDINGS and any(piece.part is Part.MESSAGE for piece in pieces)
        message = _message(row, line, "assistant", pieces, True, is_last)
        message.model = as_text(reply.get("model")).replace("<synthetic>", "")
        out.add(message)
        if counts := as_row(reply.get("usage")):
            key = as_text(reply.get("id") or row.get("requestId")) or message.key
            usage = _usage(key, message.time, message.model, counts, row.get("costUSD"))
            usage.copyable = message.copyable
            out.spend(usage)

    def _attachment(self, row: Row, line: int, out: Transcript) -> None:
        attachment = as_row(row.get("attachment"))
        if attachment.get("type") == "queued_command":  # typed while the model was answering
            out.add(_message(row, line, "user", content_pieces(attachment.get("prompt"), wrappers=_WRAPPERS)))
        elif text := "\n".join(as_text(block.get("content")) for block in as_rows(row.get("rendered"))):
            out.add(_message(row, line, "system", [Piece(Part.INJECTED, text)], counted=False))


def _typed_text(text: str) -> str:
    """A slash command's arguments and a `!` command are the user's own, though they are wrapped."""
    for tag in ("command-args", "bash-input"):
        if text.startswith(f"<{tag}>") and text.endswith(f"</{tag}>"):
            return text[len(tag) + 2 : -len(tag) - 3]
    return text


def _message(
    row: Row, line: int, role: str, pieces: list[Piece], counted: bool = True, ends_turn: bool = False
) -> Message:
    uuid = as_text(row.get("uuid"))
    return Message(
        uuid or str(line), role, moment(row.get("timestamp")), pieces, line, "", bool(uuid), counted, ends_turn
    )


def _usage(key: str, time: Time, model: str, counts: Row, cost: object) -> Usage:
    return Usage(
        key,
        time,
        model,
        as_count(counts.get("input_tokens")),
        as_count(counts.get("output_tokens")),
        as_count(counts.get("cache_read_input_tokens")),
        as_count(counts.get("cache_creation_input_tokens")),
        as_amount(cost) if cost else 0.0,
        cache_write_1h=as_count(dig(counts, "cache_creation", "ephemeral_1h_input_tokens")),
    )


HOMES = ("$CLAUDE_CONFIG_DIR", "~/.claude", "~/.config/claude")

AGENT = Agent(
    roots=(
        Root(
            "claude-projects",
            tuple(f"{home}/projects/*" for home in HOMES),
            "jsonl",
            Layout(("**/*.{jsonl,ndjson,jsonlines}",), ("sessions.json",), skip=("tool-results", "memory")),
            agent="claude",
        ),
    ),
    readers=(ClaudeReader,),
)
