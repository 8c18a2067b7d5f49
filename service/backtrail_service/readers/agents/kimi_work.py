"""Kimi Work: Kimi Code's logs, in the desktop app's folder."""

from backtrail_service.readers.agents.kimi_code import KimiCodeReader
from backtrail_service.readers.base import Agent
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.editors import app_places
from backtrail_service.readers.shapes.forks import belongs_to
from backtrail_service.readers.transcript import Transcript
from backtrail_service.sources.model import Layout, Root


class KimiWorkReader(KimiCodeReader):
    agent = "kimi-work"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return belongs_to(cls.agent, log, "kimi-desktop")

    def begin(self, log: Log, out: Transcript) -> None:
        super().begin(log, out)
        out.session.resume = []  # only the app can


AGENT = Agent(
    roots=(
        Root(
            "kimi-work-sessions",
            app_places(("kimi-desktop",), "daimon-share/daimon/runtime/kimi-code/home/sessions"),
            "jsonl",
            # Sessions with other names are the app's own errands, such as making up a title.
            Layout(("*/conv-*/agents/*/wire.jsonl",)),
            agent="kimi-work",
        ),
    ),
    readers=(KimiWorkReader,),
)
