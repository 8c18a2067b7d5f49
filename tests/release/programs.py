"""The command of a release and today's, behind one interface."""

import json
import os
import subprocess
import sys
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.conftest import clean_environment, short_folder
from tests.support.harness import PROJECT, Home


@dataclass(frozen=True)
class Program:
    """The code of one source tree, run with today's libraries. A daemon that it starts has the same code."""

    tree: Path

    @property
    def import_path(self):
        return [self.tree / "client", self.tree / "service"]

    @property
    def command(self):
        return [sys.executable, "-P", "-m", "backtrail.cli"]

    @property
    def environment(self):
        return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, self.import_path))}

    def run(self, *arguments):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def output(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.output(*arguments, "--json"))

    def json_lines(self, *arguments):
        return [json.loads(line) for line in self.output(*arguments, "--json").splitlines()]


TODAY = Program(PROJECT)


@contextmanager
def scratch_home():
    """Work in an empty home, and stop its daemon afterwards."""
    with short_folder() as folder, clean_environment(folder / "home", folder / "data"):
        home = Home(folder / "home", folder / "data")
        home.path.mkdir()
        try:
            with chdir(home.path):
                yield home
        finally:
            home.stop()
