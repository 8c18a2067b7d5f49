"""A filter as a query. Users' text only ever becomes the value of a term, never syntax."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from backtrail.times import PREFIX_LENGTHS, written_date
from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag
from backtrail_service.hub.opensearch.heads import Status
from backtrail_service.index import Filter
from backtrail_service.records import Part

NOTHING: Json = {"match_none": {}}
HAS_TEXT: Json = {"terms": {"part": list(Part)}}
IN_ORDER = ["session", "place", "piece", "key"]
"""A sort that tells any two records apart."""
_LONGEST_WILDCARD = 64
"""The cluster refuses a pattern that is too complex, as a long and repetitive one is."""
_MOST_TERMS = 65_536
"""The cluster's limit for one `terms` query."""


def all_of(*tests: Json, but: Iterable[Json] = ()) -> Json:
    return {"bool": {"filter": list(tests), "must_not": list(but)}}


def any_of(*tests: Json) -> Json:
    return {"bool": {"should": list(tests), "minimum_should_match": 1}} if tests else NOTHING


def equals(name: str, value: str | int) -> Json:
    return {"term": {name: value}}


def among(name: str, values: Iterable[str]) -> Json:
    terms = list(values)
    return any_of(*({"terms": {name: terms[at : at + _MOST_TERMS]}} for at in range(0, len(terms), _MOST_TERMS)))


def among_ids(name: str, numbers: Iterable[int]) -> Json:
    return among(name, map(ids.term, numbers))


def within(name: str, **bounds: int) -> Json:
    return {"range": {name: bounds}}


def containing(name: str, text: str, ignore_case: bool = False) -> Json:
    escaped = re.sub(r"[*?\\]", r"\\\g<0>", text)
    return {"wildcard": {name: {"value": f"*{escaped}*", "case_insensitive": ignore_case}}}


def naming_file(name: str) -> Json:
    """Select the records that may have `name` in one of their files. Check that they do."""
    beginning = name.partition("\n")[0][:_LONGEST_WILDCARD]
    return any_of(containing("files", beginning, ignore_case=True), tagged(Tag.LONG_PATH))


def tagged(tag: Tag) -> Json:
    return equals("tags", tag)


def of_kind(*kinds: Kind) -> Json:
    return {"terms": {"kind": kinds}}


def records_of(sessions: Iterable[int], *tests: Json) -> Json:
    """Select among all records of these sessions, copies included."""
    return all_of(of_kind(Kind.RECORD), among_ids("session", sessions), *tests)


def column(name: str) -> Json:
    """Return a source for a composite aggregation. A document that lacks the field has None there."""
    return {"terms": {"field": name, "missing_bucket": True}}


@dataclass(frozen=True)
class Copies:
    """What sessions repeat of their originals on other machines."""

    shared: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """For a session with more of its own than it repeats: the ids of the documents that it repeats."""
    own: Mapping[int, frozenset[str]] = field(default_factory=dict)
    """For any other session that repeats something: the ids of the documents that it does not repeat."""

    @cached_property
    def query(self) -> Json:
        shared = among("_id", frozenset().union(*self.shared.values()))
        own = among("_id", frozenset().union(*self.own.values()))
        return any_of(shared, all_of(among_ids("session", self.own), but=[own]))

    def holds(self, session: int, document_id: str) -> bool:
        if session in self.own:
            return document_id not in self.own[session]
        return document_id in self.shared.get(session, ())

    def adds_nothing(self, session: int) -> bool:
        return session in self.own and not self.own[session]


@dataclass(frozen=True)
class Selection:
    """A filter with its queries. `Reader.select` makes one."""

    where: Filter
    copies: Copies = field(default_factory=Copies)

    @cached_property
    def of_sessions(self) -> Json:
        """Fits both heads and the documents of the records index."""
        where = self.where
        tests = [of_sources(where.sources)]
        if where.sessions is not None:
            tests.append(among_ids("session", where.sessions))
        if where.agents:
            tests.append(among("agent", where.agents))
        return all_of(*tests)

    @cached_property
    def of_heads(self) -> Json:
        return all_of(self.of_sessions, equals("status", Status.LIVE))

    @cached_property
    def of_time(self) -> Json:
        where = self.where
        tests = []
        if where.since is not None:
            tests.append(within("instant", gte=where.since))
        if where.until is not None:
            tests.append(within("instant", lt=where.until))
        undated = [equals("instant", 0)] if tests else []
        if where.date:
            tests.append(_of_date(where.date))
        return all_of(*tests, but=undated)

    @cached_property
    def is_copy(self) -> Json:
        return any_of(tagged(Tag.INHERITED), self.copies.query)

    @cached_property
    def of_usage(self) -> Json:
        """Tests the time, and leaves copies out unless the filter asks for them."""
        return self.of_time if self.where.inherited else all_of(self.of_time, but=[self.is_copy])

    @cached_property
    def of_content(self) -> Json:
        where = self.where
        tests = []
        if where.roles:
            tests.append(among("role", where.roles))
        if where.parts:
            tests.append(among("part", where.parts))
        return all_of(*tests, but=[] if where.echoes else [tagged(Tag.ECHO)])

    @cached_property
    def of_records(self) -> Json:
        """All of the filter, for records. Some of them have no text."""
        return all_of(of_kind(Kind.RECORD), self.of_sessions, self.of_content, self.of_usage)

    @cached_property
    def of_requests(self) -> Json:
        return all_of(of_kind(Kind.REQUEST), self.of_sessions, self.of_usage)

    def shows_as_inherited(self, hit: Json) -> bool:
        if not self.where.inherited:
            return False
        document = hit["_source"]
        is_inherited = Tag.INHERITED in document.get("tags", ())
        return is_inherited or self.copies.holds(ids.number(document["session"]), hit["_id"])


@lru_cache(8)
def of_sources(sources: tuple[int, ...]) -> Json:
    """It is cached, since thousands of sources take a while to spell."""
    return among_ids("source", sources)


def _of_date(date: str) -> Json:
    """Select by the date as it was typed, or as ISO 8601 spells it."""
    iso_date = written_date(date) or date
    spellings = dict.fromkeys((date, iso_date, iso_date.replace("T", " ")))
    return any_of(*map(_with_date, spellings))


def _with_date(date: str) -> Json:
    return {"prefix": {"time": date}} if len(date) in PREFIX_LENGTHS else containing("time", date)
