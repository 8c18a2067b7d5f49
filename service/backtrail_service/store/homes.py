"""Which home the store belongs to, and what each home has inherited from others by a move or a restore."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.records import Project
from backtrail_service.sources.homes import Move
from backtrail_service.sources.projects import plain_folder
from backtrail_service.store.schema import Connection


class Residence(NamedTuple):
    """Where the store was last opened."""

    data_folder: str
    home: str


@dataclass(frozen=True)
class Inheritance:
    """What one home has from others."""

    former_homes: list[str] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)
    """Those that its callers see, whether or not a root or the config leads there."""


def residence(db: Connection) -> Residence | None:
    row = db.execute("SELECT data_folder, home FROM residence").fetchone()
    return Residence(*map(os.fsdecode, row)) if row else None


def set_residence(db: Connection, now: Residence) -> None:
    db.execute("DELETE FROM residence")
    db.execute("INSERT INTO residence VALUES (?, ?)", tuple(map(os.fsencode, now)))


def moves(db: Connection) -> list[Move]:
    return [Move(*map(os.fsdecode, row)) for row in db.execute("SELECT former, home FROM former_homes")]


def inheritances(db: Connection) -> dict[str, Inheritance]:
    """Return what each home has inherited, by its path."""
    found: dict[str, Inheritance] = defaultdict(Inheritance)
    for move in moves(db):
        found[move.new].former_homes.append(move.old)
    for home, source in db.execute("SELECT home, source FROM inherited_sources"):
        found[os.fsdecode(home)].sources.append(source)
    return dict(found)


def inherit(db: Connection, home: str, former_homes: Iterable[str] = (), sources: Iterable[int] = ()) -> None:
    heir = os.fsencode(home)
    formers = [(heir, os.fsencode(former)) for former in former_homes if former != home]
    db.executemany("INSERT OR IGNORE INTO former_homes VALUES (?, ?)", formers)
    db.executemany("INSERT OR IGNORE INTO inherited_sources VALUES (?, ?)", [(heir, source) for source in sources])


def moved_project(project: Project, cwd: str, move: Move) -> Project:
    """Return a project with its main checkout in the new home. Its root stays, since the log's paths begin so."""
    known = project if project.id else plain_folder(cwd)
    main = known.main or known.root
    if move.apply(main) == main:
        return project
    project_id = move.apply(known.id) if known.id.startswith("/") else known.id
    return known._replace(id=project_id, main=move.apply(main))
