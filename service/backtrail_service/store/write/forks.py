"""Telling originals from the copies that forks make.

Sessions that share a link form a family, and keys are compared only within one. An index of every key
would find the same copies, at the price of a random write for each record. The outcome depends on what
is stored and never on the order in which it came.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.records import Part
from backtrail_service.store.schema import PART_CODES, RESTORED_SLOT, Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write.holders import Holders
from backtrail_service.store.write.revisions import Revisions

_SAID_PARTS = (PART_CODES[Part.MESSAGE], PART_CODES[Part.TOOL_CALL])
"""Not results, since a fork may trim its copies of those."""


class Growth(NamedTuple):
    """What was appended to a session, be it under a key that it had."""

    keys: set[int]
    first_instant: int | None
    """Of the records among it."""


@dataclass(eq=False)
class _Member:
    id: int
    source: int
    identity: int
    """One session can lie in several files. Those members are its forms, and share this."""
    parent_identity: int
    relation: str
    started: int
    in_database: bool
    root: str
    archived: bool
    path: bytes
    slot: str
    """With the path, its log. A remnant has that of its live session."""
    keys: set[int] = field(default_factory=set)
    first_own: int | None = None
    """The instant of its first record that no other session holds."""
    details: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By key, an instant and a digest. Filled only where forms may have gone different ways."""
    disputed: dict[tuple[int, str], int] = field(default_factory=dict)
    """By key and time, the digest of what it says. Filled only where a relative says something else there."""

    def alike_among(self, keys: frozenset[int], other: "_Member") -> frozenset[int]:
        """Return those of some keys that both have which name one message in both."""
        if self._shares_log_with(other):
            return frozenset()  # a log and its remnants share no message, though their keys may be the same
        if self.identity != other.identity and self.disputed and other.disputed:
            # A key may be a time, and two forks may go on in the same millisecond.
            in_doubt = self.disputed.keys() & other.disputed.keys()
            return keys - {key for key, time in in_doubt if self.disputed[key, time] != other.disputed[key, time]}
        if self.identity == other.identity and self.details and other.details:
            return frozenset(key for key in keys if self._has_same_details(other, key))
        return keys

    def _has_same_details(self, other: "_Member", key: int) -> bool:
        """A line number names two messages if each copy of a log went on by itself."""
        instant, digest = self.details[key]
        other_instant, other_digest = other.details[key]
        return instant == other_instant or digest == other_digest

    def _shares_log_with(self, other: "_Member") -> bool:
        return self.source == other.source and self.path == other.path and self.slot == other.slot


def relatives(db: Connection, sessions: Iterable[int]) -> set[int]:
    """Return the sessions that share a link with one of these, these included."""
    tokens = f"SELECT token FROM links WHERE session IN {listed(sessions)}"
    return {session for (session,) in db.execute(f"SELECT session FROM links WHERE token IN ({tokens})")}


def is_unaffected(db: Connection, session: int, growth: Growth) -> bool:
    """Whether all copies stay as they are after a session has grown. It costs a look-up for each relative.

    They do if the session had gone its own way before, and no relative holds any of those keys.
    """
    others = _family(db, session) - {session}
    if not others or (not growth.keys and growth.first_instant is None):
        return True
    (first_own,) = db.execute("SELECT first_own FROM sessions WHERE id = ?", (session,)).fetchone() or (None,)
    if first_own is None or (growth.first_instant is not None and growth.first_instant < first_own):
        return False
    held = f"session IN {listed(others)} AND key IN {listed(growth.keys)}"
    query = f"SELECT 1 FROM records WHERE {held} UNION ALL SELECT 1 FROM usage WHERE {held}"
    return db.execute(query).fetchone() is None


def resolve(db: Connection, sessions: set[int], revisions: Revisions) -> None:
    """Work out anew the copies in the families of these sessions."""
    pending = set(sessions)
    while pending:
        family = _family(db, pending.pop())
        pending -= family
        if len(family) > 1 or db.execute(f"SELECT 1 FROM copies WHERE session IN {listed(family)}").fetchone():
            _resolve_family(db, family, revisions)


def _family(db: Connection, session: int) -> set[int]:
    family = {session}
    newcomers = {session}
    while newcomers:
        newcomers = relatives(db, newcomers) - family
        family |= newcomers
    return family


def _resolve_family(db: Connection, family: set[int], revisions: Revisions) -> None:
    holders: Holders[_Member] = Holders()
    ranks: dict[_Member, int] = {}
    seen_identities = set()
    for rank, member in enumerate(_by_seniority(db, _members(db, family))):
        ranks[member] = rank
        shares: dict[_Member, int] = defaultdict(int)
        lent: set[tuple[int, frozenset[int]]] = set()
        for seniors, keys in holders.add(member.keys, member):
            for senior in seniors:
                if alike := senior.alike_among(keys, member):
                    shares[senior] += len(alike)
                    lent.add((senior.source, alike))
        copies = {(key, source) for source, keys in lent for key in keys}
        # Its rank and origin may change too.
        revisions.note(member.id, _store_copies(db, member.id, copies))

        forms = [other for other in shares if other.identity == member.identity]
        is_twin = any(shares[form] == len(member.keys) for form in forms)
        lenders = [other for other in shares if other.identity != member.identity]
        origin = max(lenders, key=lambda other: (shares[other], -ranks[other])).identity if lenders else 0
        # A lesser form could overtake the first by growing, so it never takes the shortcut of `is_unaffected`.
        first_own = None if member.identity in seen_identities else member.first_own
        db.execute(
            "UPDATE sessions SET origin = ?, twin = ?, first_own = ? WHERE id = ?",
            (origin, rank if is_twin else 0, first_own, member.id),
        )
        seen_identities.add(member.identity)


def _members(db: Connection, family: set[int]) -> list[_Member]:
    rows = db.execute(f"""
        SELECT s.id, s.source, identity, parent_identity, relation, started_instant,
               json_extract(o.reading, '$[1]') = 'sqlite', o.root, archived, f.path, coalesce(former_slot, slot)
        FROM sessions s JOIN files f ON f.id = s.file JOIN sources o ON o.id = s.source WHERE s.id IN {listed(family)}
    """)
    members = [_Member(*row) for row in rows]
    query = "SELECT key FROM records WHERE session = ?1 UNION ALL SELECT key FROM usage WHERE session = ?1"
    for member in members:
        member.keys = {key for (key,) in db.execute(query, (member.id,))}
    query = """SELECT key, instant, digest FROM records WHERE session = ?1 AND piece = 0
               UNION ALL SELECT key, instant, instant FROM usage WHERE session = ?1"""
    forms = _by_identity(members)
    for member in members:
        if any(_may_differ(member, other) for other in forms[member.identity]):
            member.details = {key: (instant, digest) for key, instant, digest in db.execute(query, (member.id,))}
    if len(forms) > 1:
        _note_disputes(db, members)
    return members


def _by_identity(members: list[_Member]) -> dict[int, list[_Member]]:
    forms: dict[int, list[_Member]] = defaultdict(list)
    for member in members:
        forms[member.identity].append(member)
    return forms


def _note_disputes(db: Connection, members: list[_Member]) -> None:
    """Compare the first text or call under each key. A copy with a new time has a new digest, and is no dispute."""
    by_id = {member.id: member for member in members}
    rows = db.execute(f"""
        WITH said AS (
            SELECT session, key, time, digest, min(piece) FROM records
            WHERE session IN {listed(by_id)} AND part IN {listed(_SAID_PARTS)} GROUP BY session, key
        )
        SELECT session, key, time, digest FROM said
        WHERE (key, time) IN (SELECT key, time FROM said GROUP BY key, time HAVING min(digest) != max(digest))
    """)
    for session, key, time, digest in rows:
        by_id[session].disputed[key, time] = digest


def _may_differ(member: _Member, other: _Member) -> bool:
    """Whether two forms of one session could each have been continued: restored, or synced."""
    if member is other:
        return False
    is_restored = RESTORED_SLOT in member.slot or RESTORED_SLOT in other.slot
    is_synced = member.source != other.source and member.root == other.root
    return is_restored or is_synced


def _by_seniority(db: Connection, members: list[_Member]) -> list[_Member]:
    """Sort parents before children; then the older first; then the one that went its own way first.

    Of one session's forms the fullest is first, and then the one in a database, which knows more of it than the
    files that it replaced or exports.
    """
    parents = {member.identity: member.parent_identity for member in members}
    forms = _by_identity(members)
    keys = {identity: set().union(*(form.keys for form in found)) for identity, found in forms.items()}
    holder_counts = Counter(key for held in keys.values() for key in held)
    for member in members:
        rows = db.execute("SELECT key, instant FROM records WHERE session = ?", (member.id,))
        member.first_own = min((instant for key, instant in rows if holder_counts[key] == 1), default=None)

    def generation(member: _Member) -> int:
        ancestry = {member.identity}
        parent = member.parent_identity
        while parent and parent not in ancestry:
            ancestry.add(parent)
            parent = parents.get(parent, 0)
        return max(len(ancestry), 2 if member.relation else 1)

    def seniority(identity: int) -> tuple[object, ...]:
        """Nothing in it changes when a session that has gone its own way goes on."""
        age = min((generation(form), form.started) for form in forms[identity])
        departures = [form.first_own for form in forms[identity] if form.first_own is not None]
        shared = sum(holder_counts[key] > 1 for key in keys[identity])
        return age, bool(departures), max(departures, default=0), shared, identity

    seniorities = {identity: seniority(identity) for identity in forms}
    return sorted(
        members,
        key=lambda each: (seniorities[each.identity], -len(each.keys), not each.in_database, each.archived, each.path),
    )


def _store_copies(db: Connection, session: int, copies: set[tuple[int, int]]) -> set[int]:
    """Store which of a session's keys are copies, and from which sources. Return the keys that this changes."""
    stored = set(db.execute("SELECT key, source FROM copies WHERE session = ?", (session,)))
    db.executemany(f"DELETE FROM copies WHERE session = {session:d} AND key = ? AND source = ?", stored - copies)
    db.executemany(f"INSERT INTO copies VALUES ({session:d}, ?, ?)", copies - stored)
    return {key for key, _ in stored ^ copies}
