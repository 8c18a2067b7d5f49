"""What the corpus's agents do: commands that pass or fail, and edits to files that are really there."""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PACKAGES = ("api", "billing", "jobs", "storage")
_MODULES = ("handlers", "models", "queries", "settings", "retries", "schemas", "exports", "limits", "hooks", "clients")
_FILES = [f"src/{package}/{package}_{module}.py" for package in _PACKAGES for module in _MODULES]
_POPULARITY = [1 / rank for rank in range(1, len(_FILES) + 1)]
_LINES_A_FILE = 200
_CHECKS = ("pytest -q tests/test_{stem}.py", "ruff check {path}", "mypy {path}", "make test")
_LOOKS = ("git status --short", "git diff -- {path}", "git log --oneline -20", "ls -la src", "rg -n {stem} src tests")


class Action(NamedTuple):
    tool: str
    """Bash, Read, Grep or Edit."""
    command: str
    """For Read and Grep, what an agent with only a shell would run."""
    path: str
    """Relative to the project."""
    exit_code: int = 0
    """An edit with another than 0 was refused."""
    old: str = ""
    new: str = ""


class Workshop:
    """The files of all projects, as the actions so far have left them."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._files: dict[Path, list[str]] = {}
        self.edits: Counter[Path] = Counter()

    def actions(self, project: str) -> Iterator[Action]:
        """Yield one session's actions, without end. About a quarter are edits, and one in twenty fails."""
        while True:
            (path,) = self._rng.choices(_FILES, _POPULARITY)
            stem = Path(path).stem
            for _ in range(self._rng.randint(1, 2)):
                yield Action("Grep", f"rg -n 'option_{self._rng.randrange(_LINES_A_FILE)}' src", path)
                yield Action("Read", f"sed -n 1,{self._rng.randint(40, _LINES_A_FILE)}p {path}", path)
            if self._rng.random() < 0.3:
                yield Action("Bash", self._rng.choice(_LOOKS).format(stem=stem, path=path), path)
            yield self._edit(project, path)
            yield from self._check(project, path)

    def save(self) -> None:
        for path, lines in self._files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"{line}\n" for line in lines))

    def _check(self, project: str, path: str) -> Iterator[Action]:
        """Run a check until it passes, with an edit after each failure, or give up."""
        check = self._rng.choice(_CHECKS).format(stem=Path(path).stem, path=path)
        while self._rng.random() < 0.25:
            yield Action("Bash", check, path, exit_code=self._rng.choice((1, 1, 2)))
            if self._rng.random() < 0.2:
                return
            yield self._edit(project, path)
        yield Action("Bash", check, path)
        if self._rng.random() < 0.15:
            yield Action("Bash", f'git commit -q -am "Tune {Path(path).stem}, step {self.edits.total()}"', path)

    def _edit(self, project: str, path: str) -> Action:
        file = Path(project, path)
        if file not in self._files:
            self._files[file] = [self._line(number) for number in range(_LINES_A_FILE)]
        lines = self._files[file]
        number = self._rng.randrange(_LINES_A_FILE)
        new = self._line(number)
        if self._rng.random() < 0.04:
            return Action("Edit", "", path, exit_code=1, old=self._line(number), new=new)
        old = lines[number]
        lines[number] = new
        self.edits[file] += 1
        return Action("Edit", "", path, old=old, new=new)

    def _line(self, number: int) -> str:
        return f"option_{number} = setting({self._rng.choice(_MODULES)!r}, default={self._rng.randrange(10**6)})"
