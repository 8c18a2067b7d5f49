"""Fuzzes every reader, and stores what it reads. Run by hand, with atheris installed:

    pytest tests/readers --basetemp /tmp/homes
    python tests/fuzz/readers.py /tmp/homes/*/test_* -max_total_time=120

Each folder is a home with agents' logs in it, and is copied first. An input picks one file and changes some
of its JSON values, table cells or bytes. It fails if that raises, or costs a reader the whole file.
"""

import copy
import json
import random
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["backtrail_service"]):
    from backtrail_service.ingest.jobs import Job, SourceJobs
    from backtrail_service.ingest.reading import read_files
    from backtrail_service.readers import registry
    from backtrail_service.sources.caller import Caller
    from backtrail_service.sources.exclusions import Exclusions
    from backtrail_service.sources.formats import FOLDER_LAYOUTS, SQLITE_HEADER
    from backtrail_service.sources.known import known_sources
    from backtrail_service.sources.listing import list_files
    from backtrail_service.sources.model import Source
    from backtrail_service.store.schema import open_for_writing
    from backtrail_service.store.write.transaction import Transaction
    from backtrail_service.store.write.writing import Destination, apply_batch

    ROOTS = registry.roots()

ODD = [None, True, -1, 0, 2**63 - 1, 10**30, 1e308, float("nan"), "", "\0", "\ud83d", "²", "0001-01-01", "9999-12-31"]
ODD += [[], {}, [None], [[]], [{}], {"type": []}, ["a", 1], "{}", "[1]"]


def changed(value, choices):
    """Return the value with one part of it, at some depth, replaced or removed."""
    if value and isinstance(value, dict | list) and choices.ConsumeIntInRange(0, 7):
        key = choices.PickValueInList(list(value) if isinstance(value, dict) else list(range(len(value))))
        if choices.ConsumeIntInRange(0, 9):
            value[key] = changed(value[key], choices)
        else:
            del value[key]
        return value
    if isinstance(value, str | bytes) and choices.ConsumeBool():
        return changed_text(value, choices)
    return copy.deepcopy(choices.PickValueInList(ODD))


def changed_text(text, choices):
    """Return the text with a value changed if it is JSON or JSONL, else with a few bytes changed."""
    if isinstance(text, str):
        return changed_text(text.encode(errors="replace"), choices).decode(errors="replace")
    with suppress(ValueError):
        return json.dumps(changed(json.loads(text), choices)).encode()
    with suppress(ValueError):
        rows = changed([json.loads(line) for line in text.splitlines()], choices)
        return "".join(json.dumps(row) + "\n" for row in (rows if isinstance(rows, list) else [rows])).encode()
    start = choices.ConsumeIntInRange(0, len(text))
    inserted = choices.ConsumeBytes(choices.ConsumeIntInRange(0, 8))
    removed = choices.ConsumeInt(1) % 16
    return text[:start] + inserted + text[start + removed :]


def change_cell(path, choices):
    with suppress(sqlite3.Error, ValueError, OverflowError), closing(sqlite3.connect(path)) as db, db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        (table,) = choices.PickValueInList(tables or [("",)])
        columns = db.execute("SELECT name FROM pragma_table_info(?)", (table,)).fetchall()
        (column,) = choices.PickValueInList(columns or [("",)])
        cells = db.execute(f"SELECT rowid, `{column}` FROM `{table}`").fetchall()
        row, cell = choices.PickValueInList(cells or [(0, 0)])
        db.execute(f"UPDATE `{table}` SET `{column}` = ? WHERE rowid = ?", (changed(cell, choices), row))


def read(source, path, is_index):
    def store(batch):
        STORE.execute("BEGIN")
        try:
            transaction = Transaction(STORE)
            destination = Destination(1, source.agent, transient=False, keeps_deleted=True, is_gone=lambda _: True)
            apply_batch(transaction, batch, destination)
            transaction.settle()
        finally:
            STORE.rollback()
        assert not [file for file in batch.files if "does not expect" in file.problem], path

    read_files(store, SourceJobs(source, Exclusions(), [Job(path, is_index, size=0)]))


def fuzz(data):
    # Choices that have run out are all the first, so a short input is padded.
    choices = atheris.FuzzedDataProvider(random.Random(data).randbytes(200) + data)
    source, path, is_index, victim = choices.PickValueInList(LOGS)
    original = victim.read_bytes()
    try:
        for _ in range(choices.ConsumeIntInRange(1, 4)):
            if original.startswith(SQLITE_HEADER):
                change_cell(victim, choices)
            else:
                victim.write_bytes(changed_text(victim.read_bytes(), choices))
        read(source, path, is_index)
    finally:
        victim.write_bytes(original)


def logs_in(home):
    """Yield each log, once for itself and once for each file that is read beside it."""
    seen = set()
    sources = list(known_sources(ROOTS, Caller.of(home, {"HOME": home}), {}))
    sources += (Source("", "session", name, home, replace(layout, depth=12)) for name, layout in FOLDER_LAYOUTS.items())
    for source in sources:
        listing = list_files(source)
        for path in sorted(listing.files.keys() - seen):
            seen.add(path)
            batches = []
            is_index = path in listing.indexes
            read_files(batches.append, SourceJobs(source, Exclusions(), [Job(path, is_index, size=0)]))
            side_files = batches[-1].files[-1].side_files or ()
            for victim in map(Path, (path, *side_files)):
                if victim.is_file() and victim.is_relative_to(home) and victim.stat().st_size < 200_000:
                    yield source, path, is_index, victim


if __name__ == "__main__":
    scratch = tempfile.mkdtemp(prefix="fuzz")
    STORE = open_for_writing(":memory:")
    time.sleep = lambda _: None  # a reading waits for the clock to pass a fresh file's stamp
    homes = [folder for folder in sys.argv[1:] if not folder.startswith("-")]
    LOGS = []
    for number, home in enumerate(homes):
        LOGS += logs_in(shutil.copytree(home, f"{scratch}/{number}"))
    atheris.Setup([word for word in sys.argv if word not in homes], fuzz)
    atheris.Fuzz()
