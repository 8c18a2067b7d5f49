"""Oh My Pi: pi's records, after a title that is overwritten in place."""

import os
import re
from dataclasses import dataclass

from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.shapes.pi_records import PiRecordReader, side_usage
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_text
from backtrail_service.records import Part, Piece
from backtrail_service.sources.model import Layout, Root

# A sub-agent's log lies in a folder that is named as its parent's log is.
_PARENT_FOLDER = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(?P<id>.+)")


@dataclass
class OmpReader(PiRecordReader):
    agent = "omp"

    has_current_title: bool = False
    """The first row gave the title, which is newer than any in the rows after it."""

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
