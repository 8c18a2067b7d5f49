"""What must hold of every agent in the registry. A new agent needs an entry in `examples.py`."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from backtrail_service.readers import registry
from backtrail_service.readers.choice import choose_reader
from backtrail_service.readers.database import quoted
from backtrail_service.readers.log import Log
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.known import known_sources
from backtrail_service.sources.listing import list_files
from tests.readers.examples import EXAMPLES, FAMILIES, SIGN_IN_FILES, TOLD_BY_ROOT_ALONE
from tests.support.halves import is_database, write_first_half, write_the_rest
from tests.support.harness import Home
from tests.support.logs import START, plain
from tests.support.one_agent import TOKEN, assert_token_is_not_stored, claimants

SIGN_IN_TABLE = "CREATE TABLE IF NOT EXISTS access(id, role, content)"
"""The generic reader would take it, and before any other table."""


def cases():
    """Each example, and an empty case for an agent without one. A module may hold several agents."""
    for module in registry.agents():
        for agent in dict.fromkeys(root.agent for root in module.roots):
            roots = [root for root in module.roots if root.agent == agent]
            examples = [(root, lay) for root in roots for lay in EXAMPLES.get(root.name, ())]
            for root, lay in examples or [(roots[0], None)]:
                yield pytest.param(root, lay, id=root.name)


every_example = pytest.mark.parametrize(("root", "lay"), list(cases()))


class Reading(NamedTuple):
    """All that the daemon says of a home, as text in which the home has no name."""

    records: list[str]
    sessions: list[str]
    totals: str


def logs_under(home, root):
    """Return the logs that the root leads to, without the files that only label sessions."""
    logs = []
    for source in known_sources([root], Caller.of(str(home.path), {"HOME": str(home.path)}), stored={}):
        listing = list_files(source)
        logs += [Log(path, source) for path in sorted(listing.files.keys() - listing.indexes)]
    return logs


def files_in(home):
    return sorted(path.relative_to(home.path) for path in home.path.rglob("*") if path.is_file())


def plant_sign_in_data(home, root):
    for name in SIGN_IN_FILES.get(root.agent, ()):
        home.write(name, {"id": "k", "time": {}, "token": TOKEN, "messages": [plain(TOKEN)]})
    for log in logs_under(home, root):
        if is_database(Path(log.path)):
            home.database(log.path, SIGN_IN_TABLE, access=[(1, "user", TOKEN)])
        if log.path.endswith(".vscdb"):
            home.database(log.path, ItemTable=[("secret://github.auth", {"tabs": [{"bubbles": [{"text": TOKEN}]}]})])


def reading(home, root, is_first_half=False):
    for name in files_in(home):
        os.utime(home.path / name, (START.timestamp(), START.timestamp()))  # a missing time is guessed from this
        if is_first_half and sys.platform == "win32" and is_database(home.path / name):
            # It keeps its size as it fills up, and there no ctime would tell of the change.
            os.utime(home.path / name, (START.timestamp(), START.timestamp() - 1))
    os.chdir(home.path)
    os.environ["HOME"] = str(home.path)
    records = home.records(kinds=root.kind, no_redact=True)
    sessions = list(home.sessions(kinds=root.kind).values())
    totals = home.stats(kinds=root.kind).totals
    home.disconnect()
    for record in records:
        record.ClearField("pointer")
    for session in sessions:
        session.ClearField("project_id")
    printed_home = str(home.path).replace("\\", "\\\\")  # as protobuf prints it on Windows
    return Reading(
        records=[str(record).replace(printed_home, "~") for record in records],
        sessions=[str(session).replace(printed_home, "~") for session in sessions],
        totals=str(totals),
    )


def reading_twice(home, root):
    """A file that is replaced by its copy is read from its start."""
    for name in files_in(home):
        shutil.copyfile(home.path / name, home.path / "copy")
        os.replace(home.path / "copy", home.path / name)
    return reading(home, root)


def reading_in_halves(whole, home, root):
    """The first reading meets half of each log, and half of the other files."""
    logs = [Path(log.path).relative_to(whole.path) for log in logs_under(whole, root)]
    others = [name for name in files_in(whole) if name not in logs]
    middle = len(others) // 2
    for name in others[:middle]:
        home.write(name, (whole.path / name).read_bytes())
    for name in logs:
        write_first_half(whole.path / name, home.write(name, b""))
    reading(home, root, is_first_half=True)
    for name in others[middle:]:
        home.write(name, (whole.path / name).read_bytes())
    for name in logs:
        write_the_rest(whole.path / name, home.path / name)
    return reading(home, root)


@every_example
def test_an_agent_has_an_example_that_no_reader_of_another_format_claims(home, root, lay):
    assert lay, "this agent needs an example in examples.py"
    lay(home)
    logs = logs_under(home, root)
    assert logs
    kin = {root.agent}.union(*(family for family in FAMILIES if root.agent in family))
    for log in logs:
        reader = choose_reader(log)
        assert reader in registry.readers_for(root.name) or not registry.readers_for(root.name)
        assert reader.agent in (root.agent, "")
        if reader.is_opaque:
            continue
        by_precedence = claimants(Path(log.path))
        assert set(by_precedence) <= kin | {reader.agent}
        assert by_precedence[:1] in ([], [TOLD_BY_ROOT_ALONE.get(root.name, reader.agent)])


@pytest.mark.slow
@every_example
def test_reading_twice_or_in_halves_equals_reading_once(home, root, lay):
    whole = Home(home.path / "whole" / "home", home.data)
    lay(whole)
    once = reading(whole, root)
    assert once.records or all(choose_reader(log).is_opaque for log in logs_under(whole, root))
    assert reading_twice(whole, root) == once
    assert reading_in_halves(whole, Home(home.path / "halves" / "home", home.data), root) == once


def followed_cases():
    """An example for each set of `session_columns`."""
    seen = []
    for case in cases():
        root, _ = case.values
        own = [reader for reader in registry.readers_for(root.name) if reader.agent == root.agent]
        columns = [reader.session_columns for reader in own if getattr(reader, "session_columns", None)]
        if root.format == "sqlite" and columns and columns not in seen:
            seen.append(columns)
            yield case


def writes_to(db):
    """Yield statements that take out the first rows of each table in turn, and put them back."""
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        columns = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        names = ", ".join(["rowid", *map(quoted, columns)])
        for row in db.execute(f"SELECT {names} FROM {table} LIMIT 2").fetchall():
            yield f"DELETE FROM {table} WHERE rowid = ?", row[:1]
            yield f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(row))})", row


def readings_after_each_write(home, root, lay, journal_mode):
    lay(home)
    (log,) = [log for log in logs_under(home, root) if is_database(Path(log.path))]
    with closing(sqlite3.connect(log.path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = OFF")
        writes = list(writes_to(db))
        os.environ["HOME"] = str(home.path)
        readings = [home.said()]
        for write in writes:
            db.execute(*write)
            sessions = sorted((name, each.title, each.archived) for name, each in home.sessions().items())
            readings.append((sorted(home.said()), sessions, home.tokens(), home.coverage().bad_lines))
    home.disconnect()
    return readings


@pytest.mark.slow
@pytest.mark.parametrize(("root", "lay"), list(followed_cases()))
def test_following_a_databases_commits_equals_comparing_all_its_sessions(home, root, lay):
    followed = readings_after_each_write(Home(home.path / "a" / "home", home.data), root, lay, "WAL")
    compared = readings_after_each_write(Home(home.path / "b" / "home", home.data), root, lay, "MEMORY")
    assert followed[0]
    assert followed == compared


@pytest.mark.slow
def test_no_agents_sign_in_data_reaches_the_store(own):
    for _, lay in (case.values for case in cases()):
        lay(own)
    for root, _ in (case.values for case in cases()):
        plant_sign_in_data(own, root)
    kinds = sorted({root.kind for root in registry.roots()})
    records = own.records(kinds=kinds, no_redact=True)
    assert len(records) > len(EXAMPLES)
    assert [record.path for record in records if TOKEN in str(record)] == []
    assert TOKEN not in str(own.sessions(kinds=kinds))
    assert_token_is_not_stored(own)


@pytest.mark.slow
def test_the_doctor_names_each_agents_log_that_yields_no_message(own):
    logs = set()
    for root, lay in (case.values for case in cases()):
        lay(own)
        logs.update(Path(log.path) for log in logs_under(own, root) if root.kind == "session")
    for name in files_in(own):
        path = own.path / name
        was_database = is_database(path)
        path.unlink()
        if path in logs and was_database:
            own.database(name, SIGN_IN_TABLE, access=[(1, "user", TOKEN)])
        elif path in logs:
            own.jsonl(name, [{"event": 7}])
    named = {Path(check.where) for check in own.client.diagnose() if check.name == "file"}
    assert logs - named == set()
    assert [record.path for record in own.records() if TOKEN in record.text] == []
