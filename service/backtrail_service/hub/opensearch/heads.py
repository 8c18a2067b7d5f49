"""A session's document in the sessions index. Records refer to it for their session's name and path."""

from dataclasses import dataclass, fields
from enum import StrEnum

from backtrail_service.deltas import PushedSource, SessionHead
from backtrail_service.facts import State
from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.records import Project, Time
from backtrail_service.sources.projects import plain_folder

_FACTS = tuple(field.name for field in fields(SessionHead))


class Status(StrEnum):
    LIVE = "live"
    ERASING = "erasing"
    """Hidden, but some of its records may be left."""
    ERASED = "erased"


@dataclass(slots=True, kw_only=True)
class Head:
    """A live session."""

    id: int
    source: int
    machine: str
    key: str
    revision: int = 0
    step: int = 0
    """Rises with each whole delta and each erasure, and so orders the writes to the session's records."""
    last_transition: int = 0
    """Its machine's change number."""
    facts: SessionHead

    @property
    def project(self) -> Project:
        """Until its machine has found one, the folder stands in."""
        return self.facts.project if self.facts.project.id else plain_folder(self.facts.cwd)

    @property
    def log(self) -> int:
        """The id that a session and its remnants have in common."""
        return ids.session_id(self.machine, self.facts.remnant_of or self.key)


def head_document(head: Head) -> Json:
    facts = head.facts
    return {
        **{name: getattr(facts, name) for name in _FACTS},
        "status": Status.LIVE,
        "session": ids.term(head.id),
        "source": ids.term(head.source),
        "source_facts": facts.source,
        "identity": ids.term(facts.identity),
        "log": ids.term(head.log),
        "is_child": bool(facts.parent_identity or facts.origin),
        "machine": head.machine,
        "key": head.key,
        "revision": head.revision,
        "step": head.step,
        "last_transition": head.last_transition,
    }


def to_head(document: Json) -> Head:
    facts = {name: document[name] for name in _FACTS}
    facts["source"] = PushedSource(*document["source_facts"])
    facts["identity"] = ids.number(document["identity"])
    facts["started"] = Time(*document["started"])
    facts["project"] = Project(*document["project"])
    facts["state"] = State(document["state"]) if document["state"] else None
    return Head(
        id=ids.number(document["session"]),
        source=ids.number(document["source"]),
        machine=document["machine"],
        key=document["key"],
        revision=document["revision"],
        step=document["step"],
        last_transition=document["last_transition"],
        facts=SessionHead(**facts),
    )
