"""A scratch home folder, and a real daemon to read it."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from backtrail import Client, daemon
from tests.support.queries import Queries

PROGRAM = str(Path(sys.executable).with_name("backtrail.exe" if sys.platform == "win32" else "backtrail"))
PROJECT = Path(__file__).resolve().parents[2]


def spawn(*arguments, **options):
    """Run the CLI in a process of its own. It is for tests whose subject is that process."""
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def eventually(test, seconds=20):
    """The first true result of `test`. The time-out only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Home(Queries):
    """The process's environment must point at it; the fixtures in conftest.py see to that."""

    def __init__(self, path, data, timeout=120, run_cli=spawn):
        self.path = path
        self.data = data
        self._timeout = timeout
        self._run_cli = run_cli
        self._client = None

    def write(self, name, content):
        """`content` is bytes, text, or anything else as JSON."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes | str):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def jsonl(self, name, rows):
        return self.write(name, jsonl(rows))

    def append(self, name, rows):
        with (self.path / name).open("ab") as file:
            file.write(rows if isinstance(rows, bytes) else jsonl(rows).encode())

    def database(self, name, script="", **tables):
        """Runs the script, then inserts each table's rows. Dicts and lists in a row are stored as JSON."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as db, db:
            db.executescript(script)
            for table, rows in tables.items():
                for row in rows:
                    cells = [json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in row]
                    db.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", cells)
        return path

    def configure(self, **settings):
        os.environ["BACKTRAIL_CONFIG"] = str(self.write("backtrail.json", settings))

    def run(self, *arguments, **options):
        """Run a command of the CLI, and return its exit code and output as `subprocess.run` does."""
        return self._run_cli(*arguments, **options)

    @property
    def client(self):
        self._client = self._client or Client(timeout=self._timeout)
        return self._client

    def events_of(self, name, rows, **options):
        """The change and the text of all that a watcher is told when these rows are appended."""
        cursor = self.client.now(fresh=True).finish().cursor
        self.append(name, rows)
        self.records()
        return [(event.change, event.record.text) for event in self.client.watch(cursor=cursor, timeout=0, **options)]

    def disconnect(self):
        if self._client:
            self._client.close()
        self._client = None

    def stop(self):
        self.disconnect()
        daemon.stop(str(self.data))
