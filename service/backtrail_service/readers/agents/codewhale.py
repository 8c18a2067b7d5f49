"""CodeWhale, once DeepSeek TUI: a JSON document for each session."""

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.digests import Occurrences, content_digest
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import mark_failures
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.values import Row, as_amount, as_row, as_text, dig
from backtrail_service.records import INJECTING_ROLES, Message, Part, SessionFacts, Usage
from backtrail_service.sources.model import Layout, Root

_WRAPPERS = Wrappers("turn_meta", "system-reminder", "codewhale:[a-z_.]+")


class CodeWhaleReader(DocumentReader):
    agent = "codewhale"
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        metadata = as_row(dig(log.json, "metadata"))
        return {"id", "workspace"} <= metadata.keys() and isinstance(log.json.get("messages"), list)

    def read(self, log: Log) -> None:
        out = log.transcript()
        session = out.session
        metadata = log.json["metadata"]
        _describe(metadata, session)
        log.may_be_empty = not log.json["messages"]
        started = guessed(session.started) if session.started.instant else log.modified
        saved = guessed(moment(metadata["updated_at"])) if metadata.get("updated_at") else started
        occurrences = Occurrences()
        rows = object_rows(log.json["messages"], out)
        for position, row in enumerate(rows, 1):
            with skip_if_odd(out):
                role = row["role"]
                text_part = Part.INJECTED if role in INJECTING_ROLES else Part.MESSAGE
                pieces = content_pieces(row.get("content"), text_part, _WRAPPERS if role == "user" else None)
                mark_failures(row.get("content"), pieces)
                time = moment(row.get("timestamp"))
                if not time.instant:
                    time = saved if position == len(rows) else started
                message = Message(occurrences.key(content_digest(role, pieces)), role, time, pieces, position)
                message.model = session.model if role == "assistant" else ""
                message.ends_turn = is_final_answer(role, pieces)
                out.add(message)
        # Its one count of tokens is not split into input and output, so only the cost is taken.
        cost = sum(as_amount(dig(metadata, "cost", name)) for name in ("session_cost_usd", "subagent_cost_usd"))
        out.spend(Usage("session", started, session.model, cost=cost))


def _describe(metadata: Row, session: SessionFacts) -> None:
    session.native_id = as_text(metadata["id"]) or session.name
    session.title = as_text(metadata.get("title")).rpartition("</turn_meta>")[2].strip()
    session.cwd = as_text(metadata["workspace"])
    session.model = as_text(metadata.get("model"))
    session.started = moment(metadata.get("created_at"))
    session.resume = ["codewhale", "resume", session.native_id]


AGENT = Agent(
    roots=(
        Root(
            "codewhale-sessions",
            ("$CODEWHALE_HOME/sessions", "~/.codewhale/sessions", "~/.deepseek/sessions"),
            "json",
            Layout(("*.json",), skip=("latest.json", "offline_queue.json")),
            agent="codewhale",
        ),
    ),
    readers=(CodeWhaleReader,),
)
