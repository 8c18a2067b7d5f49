"""Qoder and QoderWork: rows in Claude Code's shape, with a file of metadata beside some logs."""

import os

from backtrail_service.facts import Outcome
from backtrail_service.readers.agents.claude import ClaudeReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.outcomes import exit_outcome
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_row, as_text, dig
from backtrail_service.records import Piece
from backtrail_service.sources.model import Layout, Root

_APP_FOLDERS = (".qoderwork", "SharedClientCache")


class QoderReader(ClaudeReader):
    agent = "qoder"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".qoder", *_APP_FOLDERS)

    @classmethod
    def claims(cls, row: Row) -> bool:
        return super().claims(row) or (row.get("type") == "session_meta" and "sessionId" in row)

    def begin(self, log: Log, out: Transcript) -> None:
        super().begin(log, out)
        segments = log.folder.split(os.sep)
        is_from_app = segments[-1] == "transcript" or not set(_APP_FOLDERS).isdisjoint(segments)
        out.session.resume = [] if self.is_subagent or is_from_app else ["qodercli", "-r", log.stem]

    def read(self, row: Row, line: int, out: Transcript) -> None:
        out.session.cwd = out.session.cwd or as_text(row.get("cwd"))
        reply = as_row(row.get("message")) if row.get("type") == "assistant" else {}
        # The editor logs no reason for stopping.
        if "stop_reason" not in reply and is_final_answer("assistant", content_pieces(reply.get("content"))):
            reply["stop_reason"] = "end_turn"
        super().read(row, line, out)

    def judge_results(self, row: Row, pieces: list[Piece], out: Transcript) -> None:
        """Judge as Claude Code does, except that a result without an error does not show that a command passed."""
        super().judge_results(row, pieces, out)
        for piece in pieces:
            if piece.outcome == Outcome.of_exit(0):
                piece.outcome = exit_outcome(dig(row, "toolUseResult", "exitCode"))

    def catch_up(self, log: Log, out: Transcript) -> None:
        super().catch_up(log, out)
        if self.is_subagent:
            return
        session = out.session
        metadata = as_row(log.json_beside(f"{log.stem}-session.json"))
        session.title = as_text(metadata.get("title")) or session.title
        session.cwd = session.cwd or as_text(metadata.get("working_dir"))
        if origin := as_text(metadata.get("fork_from")):
            session.parent = origin
            session.relation = "fork"
        elif spawner := as_text(metadata.get("parent_session_id")):
            session.parent = spawner
            session.relation = "subagent"


_SHARED = app_places(("Qoder",), "SharedClientCache/cli/projects")
_PROJECTS = ("$QODER_CONFIG_DIR/projects", "~/.qoder/projects", "~/.qoderwork/projects", *_SHARED)
_LAYOUT = Layout(("*.jsonl", "transcript/*.jsonl", "*/subagents/agent-*.jsonl"))

AGENT = Agent(
    roots=(
        Root("qoder-projects", tuple(f"{folder}/*" for folder in _PROJECTS), "jsonl", _LAYOUT, agent="qoder"),
        Root("qoder-tasks", _SHARED, "jsonl", Layout(("*.jsonl", "*/subagents/agent-*.jsonl")), agent="qoder"),
    ),
    readers=(QoderReader,),
)
