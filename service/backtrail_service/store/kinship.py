"""Telling originals from the copies that forks make.

Sessions that share a link form a family, and keys are compared only within one. An index of every key
would find the same copies, at the price of a random write for each record. The outcome depends on what
is stored and never on the order in which it came.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed


class _Member(NamedTuple):
    id: int
    source: int
    identity: int
    parent_identity: int
    relation: str
    started: int
    in_database: bool
    archived: bool
    path: bytes


def relatives(db: Connection, sessions: Iterable[int]) -> set[int]:
    """The other sessions that share a link with one of these."""
    query = f"""SELECT b.session FROM links a JOIN links b ON b.token = a.token AND b.session != a.session
                WHERE a.session IN {listed(sessions)}"""
    return {session for (session,) in db.execute(query)}


def resolve(db: Connection, sessions: set[int]) -> None:
    """Work out anew the copies in the families of these sessions."""
    pending = set(sessions)
    while pending:
        family = frontier = {pending.pop()}
        while frontier := relatives(db, frontier) - family:
            family = family | frontier
        pending -= family
        if len(family) > 1 or db.execute(f"SELECT 1 FROM copies WHERE session IN {listed(family)}").fetchone():
            _resolve_family(db, family)


def _resolve_family(db: Connection, family: set[int]) -> None:
    rows = db.execute(f"""
        SELECT s.id, s.source, identity, parent_identity, relation, started_instant,
               json_extract(o.reading, '$[1]') = 'sqlite', archived, f.path
        FROM sessions s JOIN files f ON f.id = s.file JOIN sources o ON o.id = s.source WHERE s.id IN {listed(family)}
    """)
    members = list(map(_Member._make, rows))
    keys = {member.id: _keys(db, member.id) for member in members}
    holders: dict[int, list[_Member]] = defaultdict(list)
    for rank, member in enumerate(_by_seniority(db, members, keys)):
        own = keys[member.id]
        copied = own & holders.keys()
        _store_copies(db, member.id, {(key, holder.source) for key in copied for holder in holders[key]})
        shares = Counter(holder for key in copied for holder in holders[key])
        is_twin = any(other.identity == member.identity and count == len(own) for other, count in shares.items())
        origins = [
            (-count, len(keys[o.id]), o.identity) for o, count in shares.items() if o.identity != member.identity
        ]
        db.execute(
            "UPDATE sessions SET origin = ?1, twin = ?2 WHERE id = ?3 AND (origin != ?1 OR twin != ?2)",
            (min(origins)[-1] if origins else 0, rank * is_twin, member.id),
        )
        for key in own:
            holders[key].append(member)


def _keys(db: Connection, session: int) -> set[int]:
    query = "SELECT key FROM records WHERE session = ?1 UNION ALL SELECT key FROM usage WHERE session = ?1"
    return {key for (key,) in db.execute(query, (session,))}


def _by_seniority(db: Connection, members: list[_Member], keys: dict[int, set[int]]) -> list[_Member]:
    """Parents before children; then the older; then the one that went its own way first.

    Of one session's forms the fullest is first, and then the one in a database, which knows more of it than the
    files that it replaced or exports.
    """
    parents = {member.identity: member.parent_identity for member in members}
    forms: dict[int, set[int]] = defaultdict(set)  # one session can lie in several files
    for member in members:
        forms[member.identity] |= keys[member.id]
    holder_counts = Counter(key for held in forms.values() for key in held)

    def generation(member: _Member) -> int:
        line = [member.identity]
        while (parent := parents.get(line[-1], 0)) and parent not in line:
            line.append(parent)
        return max(len(line), 1 + bool(member.relation))

    ages = sorted(((generation(member), member.started), member.identity) for member in members)
    seniority = {identity: age for age, identity in reversed(ages)}
    rivals = Counter(seniority.values())
    first_own: dict[int, int] = {}
    for member in members:
        if rivals[seniority[member.identity]] > 1:
            rows = db.execute("SELECT key, instant FROM records WHERE session = ?", (member.id,))
            first = min((instant for key, instant in rows if holder_counts[key] == 1), default=0)
            first_own[member.identity] = max(first, first_own.get(member.identity, 0))
    return sorted(
        members,
        key=lambda m: (
            (seniority[m.identity], first_own.get(m.identity, 0), len(forms[m.identity]), m.identity),
            (-len(keys[m.id]), not m.in_database, m.archived, m.path),
        ),
    )


def _store_copies(db: Connection, session: int, copies: set[tuple[int, int]]) -> None:
    stored = set(db.execute("SELECT key, source FROM copies WHERE session = ?", (session,)))
    db.executemany(f"DELETE FROM copies WHERE session = {session:d} AND key = ? AND source = ?", stored - copies)
    db.executemany(f"INSERT INTO copies VALUES ({session:d}, ?, ?)", copies - stored)
