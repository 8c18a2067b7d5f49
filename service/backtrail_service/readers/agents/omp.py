"""Oh My Pi: pi's records, after a title that is overwritten in place."""

import os
import re
from dataclasses import dataclass, field

from backtrail_service.facts import Edit, EditKind, Outcome, Status
from backtrail_service.readers.base import Agent
from backtrail_service.readers.families.omp_edits import anchored_files, edits_told_by
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.pi_records import PiRecordReader, judged_result, side_usage
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, dig
from backtrail_service.records import Part, Piece
from backtrail_service.sources.model import Layout, Root

# A sub-agent's log lies in a folder that is named as its parent's log is.
_PARENT_FOLDER = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(?P<id>.+)")


@dataclass
class OmpReader(PiRecordReader):
    agent = "omp"
    version = 3

    has_current_title: bool = False
    """The first row gave the title, which is newer than any in the rows after it."""
    editing_reply: Row = field(default_factory=dict)
    """The latest reply's entry, if it edits by line numbers. It is added again when a result tells what changed."""
    editing_line: int = 0
    told_edits: dict[str, list[Row]] = field(default_factory=dict)
    """By call id, what that reply's results have told so far, as is `told_outcomes`."""
    told_outcomes: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, ".omp")

    def resume_command(self, session_id: str) -> list[str]:
        return ["omp", "--resume", session_id]

    def begin(self, log: Log, out: Transcript) -> None:
        if parent := _PARENT_FOLDER.fullmatch(os.path.basename(log.folder)):
            out.session.name = f"{log.stem}-{parent['id']}"  # each session names its sub-agents anew
            out.session.parent = parent["id"]
            out.session.relation = "subagent"

    def prompt_pieces(self, prompt: Row) -> list[Piece]:
        if prompt.get("synthetic"):
            return content_pieces(prompt.get("content"), Part.INJECTED)
        return super().prompt_pieces(prompt)

    def reply_pieces(self, reply: Row) -> list[Piece]:
        pieces = super().reply_pieces(reply)
        for call in pieces:
            if call.tool == "edit" and (files := anchored_files(call.text)):
                call.files = files
                call.edits = True
                told = self.told_edits.get(call.call_id, ())
                call.changes = tuple(
                    Edit(edit["path"], EditKind(edit["kind"]), edit["old"], edit["new"]) for edit in told
                )
            if outcome := self.told_outcomes.get(call.call_id):
                call.outcome = Outcome(Status(outcome["status"]), outcome["code"])
        return pieces

    def read_message(self, row: Row, said: Row, line: int, out: Transcript) -> None:
        if said.get("role") == "assistant":
            self.told_edits = {}
            self.told_outcomes = {}
            edits_by_line = any(as_text(dig(block, "arguments", "input")) for block in _edit_calls(said))
            self.editing_reply = row if edits_by_line else {}
            self.editing_line = line
        elif said.get("role") == "toolResult" and self.editing_reply:
            self._complete_reply(said, out)
        super().read_message(row, said, line, out)

    def _complete_reply(self, said: Row, out: Transcript) -> None:
        result = judged_result(said)
        if result.outcome:
            self.told_outcomes[result.call_id] = {"status": result.outcome.status, "code": result.outcome.exit_code}
        if result.tool == "edit" and (edits := edits_told_by(as_row(said.get("details")))):
            self.told_edits[result.call_id] = [edit._asdict() for edit in edits]
            super().read_message(self.editing_reply, self.editing_reply["message"], self.editing_line, out)

    def read(self, row: Row, line: int, out: Transcript) -> None:
        kind = row.get("type")
        if kind == "model_change" and "model" in row:
            self._change_model(row, out)
        elif kind == "model_usage":
            out.spend(side_usage(row, line))
        else:
            super().read(row, line, out)
        if kind in ("title", "session", "title_change") and row.get("title") and not self.has_current_title:
            out.session.title = as_text(row["title"])
            self.has_current_title = kind == "title"
        if out.session.relation == "subagent":
            out.session.resume = []

    def _change_model(self, row: Row, out: Transcript) -> None:
        if row.get("role") in (None, "default"):  # the other roles are helpers, such as the one for titles
            provider, slash, model = as_text(row["model"]).partition("/")
            self.provider = provider if slash else ""
            self.model = model if slash else provider
            out.session.model = self.model


def _edit_calls(reply: Row) -> list[Row]:
    return [block for block in as_rows(reply.get("content")) if block.get("name") == "edit"]


AGENT = Agent(
    roots=(
        Root(
            "omp-sessions",
            (
                "~/.omp/agent/sessions",
                "~/.omp/profiles/*/agent/sessions",
                "$XDG_DATA_HOME/omp/sessions",
                "$XDG_DATA_HOME/omp/profiles/*/sessions",
            ),
            "jsonl",
            Layout(("*.jsonl", "*/*.jsonl", "*/*/*.jsonl")),
            agent="omp",
        ),
    ),
    readers=(OmpReader,),
)
