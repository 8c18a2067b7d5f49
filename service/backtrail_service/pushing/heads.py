"""What a hub is told of a session besides its records: its head, its transitions and its clashes."""

import os
from typing import NamedTuple

from backtrail_service.deltas import PushedClash, PushedTransition, SessionHead, Slot
from backtrail_service.facts import State
from backtrail_service.pushing.keys import message_keys, session_key
from backtrail_service.pushing.plan import Plan
from backtrail_service.records import Part, Time
from backtrail_service.redaction.fields import masked_detail, masked_title
from backtrail_service.redaction.quotes import MaskedText
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.read.sessions import PROJECT, PROJECT_COLUMNS, labelled, stored_project
from backtrail_service.store.schema import Connection
from backtrail_service.store.write.packing import storable

_SIZE_STEP = 1024
"""A log's size is rounded up to this. The exact one would tell how long a secret is."""
_OPENING_PROMPTS = 3


class Events(NamedTuple):
    transitions: list[PushedTransition]
    clashes: list[PushedClash]


class HeadReader:
    """Reads one session, in the caller's snapshot."""

    def __init__(self, db: Connection, session: int, plan: Plan, texts: BlockCache) -> None:
        self._db = db
        self._session = session
        self._plan = plan
        self._texts = texts

    def head(self) -> SessionHead | None:
        """Return None if the session is gone, or no longer in the plan's sources."""
        cursor = self._db.execute(
            f"""SELECT s.source, s.identity, s.parent_identity, s.origin, s.name, s.native_id, s.agent, s.branch,
                       s.model, s.resume, s.archived, s.invalid, s.started, s.started_instant, {PROJECT},
                       {labelled("alias")} AS alias, {labelled("cwd")} AS cwd,
                       coalesce(nullif({labelled("title")}, ''), s.opening) AS title,
                       coalesce({self._name_of("s.parent_identity")}, nullif(s.parent, ''),
                                {self._name_of("s.origin")}, '') AS parent,
                       iif(s.relation = '' AND {self._name_of("s.origin")} IS NOT NULL, 'fork', s.relation) AS relation,
                       f.path, f.size, f.mtime_ns,
                       (SELECT id FROM sessions WHERE file = s.file AND slot = s.former_slot) AS remnant_of
                FROM sessions s JOIN files f ON f.id = s.file
                WHERE s.id = ? AND +s.source IN {self._plan.selection.source_list}""",
            (self._session,),
        )
        found = cursor.fetchone()
        if found is None:
            return None
        row = dict(zip((column[0] for column in cursor.description), found, strict=True))
        row["source"] = self._plan.sources[row["source"]]
        row["started"] = Time(row["started"], row.pop("started_instant"))
        row["project"] = stored_project(row["cwd"], *map(row.pop, PROJECT_COLUMNS))
        row["path"] = storable(os.fsdecode(row["path"]), None)
        row["size"] += -row["size"] % _SIZE_STEP
        row["archived"] = bool(row["archived"])
        row["remnant_of"] = session_key(self._plan.store_id, row["remnant_of"]) if row["remnant_of"] else ""
        head = SessionHead(**row)
        self._mask_names(head)
        self._add_state(head)
        return head

    def events(self, after: int, through: int) -> Events:
        """Return the transitions and clashes between two change numbers."""
        between = (self._session, after, through)
        transitions = self._db.execute(
            """SELECT id, key, time, instant, state, detail FROM transitions
               WHERE session = ? AND id > ? AND id <= ? ORDER BY id""",
            between,
        ).fetchall()
        keys = message_keys(self._db, self._session, {key for _, key, *_ in transitions} - {0})
        return Events(
            transitions=[
                PushedTransition(change, keys.get(key, 0), Time(time, instant), State(state), self._detail(detail, key))
                for change, key, time, instant, state, detail in transitions
            ],
            clashes=self._clashes(between) if Part.TOOL_CALL in self._plan.parts else [],
        )

    def _clashes(self, between: tuple[int, int, int]) -> list[PushedClash]:
        rows = self._db.execute(
            f"""SELECT c.id, c.path, c.key, c.piece, c.other_key, c.other_piece,
                       s.id, s.agent, f.path, {labelled("cwd")}, {PROJECT}
                FROM clashes c CROSS JOIN sessions s ON s.id = c.other_session CROSS JOIN files f ON f.id = s.file
                WHERE c.session = :session AND c.id > :after AND c.id <= :through
                  AND {self._plan.selection.of_sessions} ORDER BY c.id""",
            {**self._plan.selection.parameters, **dict(zip(("session", "after", "through"), between, strict=True))},
        )
        clashes = []
        for change, path, key, piece, other_key, other_piece, other, agent, log, cwd, *project in rows.fetchall():
            own_keys = message_keys(self._db, self._session, [key])
            other_keys = message_keys(self._db, other, [other_key])
            is_other_sent = self._plan.allows(agent, cwd, stored_project(cwd, *project), os.fsdecode(log))
            if is_other_sent and key in own_keys and other_key in other_keys:
                clash = PushedClash(
                    change=change,
                    path=self._quote(path, "key = ?", key),
                    edit=Slot(own_keys[key], piece),
                    other_session=session_key(self._plan.store_id, other),
                    other_edit=Slot(other_keys[other_key], other_piece),
                )
                clashes.append(clash)
        return clashes

    def _name_of(self, identity: str) -> str:
        return f"""(SELECT min(o.name) FROM sessions o
                    WHERE o.identity = {identity} AND +o.source IN {self._plan.selection.source_list})"""

    def _mask_names(self, head: SessionHead) -> None:
        masker = self._plan.masker
        head.branch = masker.mask(head.branch)
        head.alias = masker.mask(head.alias)
        if Part.MESSAGE not in self._plan.parts:  # a title quotes the first prompt, or sums it up
            head.title = ""
        opening = f"part = 1 AND role = 'user' ORDER BY place, piece LIMIT {_OPENING_PROMPTS}"
        head.title = masked_title(self._quote(head.title, opening), masker)

    def _add_state(self, head: SessionHead) -> None:
        query = """SELECT s.state, s.detail, coalesce(nullif(t.key, 0), s.last_key)
                   FROM states s LEFT JOIN transitions t ON t.id = s.change WHERE s.session = ? AND s.state != ''"""
        for state, detail, key in self._db.execute(query, (self._session,)).fetchall():
            head.state = State(state)
            head.state_detail = self._detail(detail, key)

    def _detail(self, detail: str, key: int) -> str:
        if not detail or not {Part.MESSAGE, Part.TOOL_CALL} <= self._plan.parts:  # it may quote either
            return ""
        return masked_detail(self._quote(detail, "key = ?", key), self._plan.masker)

    def _quote(self, quote: str, where: str, *values: object) -> str:
        """Mask a text that may have been taken from some of the session's records."""
        if not quote:
            return ""
        query = f"SELECT block, start, size FROM records WHERE session = {self._session:d} AND {where}"
        for block, start, size in self._db.execute(query, values).fetchall():
            masked = MaskedText(self._texts.text(block, start, size), self._plan.masker)
            if masked.spans:
                quote = masked.quote(quote)
        return self._plan.masker.mask(quote)
