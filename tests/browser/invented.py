"""An invented home: four projects, five months of sessions, and some that are live now.

Write one with `python -m tests.browser.invented FOLDER`. The same seed and time give the same home.
"""

import argparse
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from tests.browser.invented_logs import ClaudeLog, CodexLog, Log
from tests.browser.invented_projects import CHECKOUT, INFRA, PROJECTS, STOREFRONT, TILES

DAYS = 150
SECRET = "ghp_" + "q7Zr2Kx9Lm4Tb8Wc3Yd6Nf1Hs5Jv0Pe2Ug7A"
UNPRICED_MODEL = "local-coder-30b"
QUESTION = "Should failed refunds be retried automatically, or queued for review?"
ERROR = "You have hit your usage limit. Try again in 42 minutes."
# How often each model is used.
MODELS = {"claude-opus-4-5": 5, "claude-sonnet-4-5": 8, "gpt-5-codex": 5, "gpt-5": 2}


@dataclass
class Invented:
    """The sessions that tests ask for by name. Each has an `id`, a `path` and a `folder`, and can go on and `save`."""

    path: Path
    fix: Log
    """Mends the double charge: a sub-agent, a failing test, an edit and a Markdown answer."""
    subagent: Log
    fork: Log
    leak: Log
    """Holds `SECRET`."""
    working: Log
    asking: Log
    failed: Log
    done: Log
    clashing: Log
    """Works on the file that `working` has just edited."""

    def folder(self, project):
        return self.path / "code" / project


def write_home(path, seed=7, now=None):
    """Write the logs, and the projects' files under `code/`. Return what was invented."""
    return _Writer(Path(path), Random(seed), now or datetime.now(UTC)).write()


class _Writer:
    def __init__(self, path, random, now):
        self.path = path
        self.random = random
        self.now = now

    def write(self):
        for project in PROJECTS:
            self.begin(project)
        for days_ago in range(1, DAYS):
            self.routine_day(days_ago)
        fix = self.session(CHECKOUT, "claude-opus-4-5", days=DAYS - 20)
        fix.prompt(CHECKOUT.changes[0].prompt)
        subagent = fix.delegate("Find every caller of charge()", "Only `orders/submit.py` calls it, once an order.")
        self.make_change(fix, CHECKOUT, CHECKOUT.changes[0])
        fork = fix.fork()
        fork.prompt("Try it with a lock on the order instead of a key")
        fork.answer("A lock does not help: the first charge has **already left** when the timeout comes.")
        self.change_over_time(CHECKOUT, CHECKOUT.changes[1:])
        for project in (STOREFRONT, TILES, INFRA):
            self.change_over_time(project, project.changes)
        self.chat(self.session(TILES, UNPRICED_MODEL, days=9), TILES)
        return Invented(self.path, fix=fix, subagent=subagent, fork=fork.save(), leak=self.leak(), **self.live())

    def session(self, project, model="", **ago):
        model = model or self.random.choices(list(MODELS), list(MODELS.values()))[0]
        kind = ClaudeLog if model.startswith("claude") else CodexLog
        return kind(self.path, self.path / "code" / project.name, model, self.now - timedelta(**ago), self.random)

    def begin(self, project):
        log = self.session(project, days=DAYS)
        log.prompt(project.brief)
        for name, content in project.files.items():
            log.write(name, content)
        log.run(project.check, project.passed)
        log.answer("I added " + " and ".join(f"`{name}`" for name in project.files) + ". The checks pass.")
        log.save()

    def routine_day(self, days_ago):
        is_weekend = (self.now - timedelta(days=days_ago)).weekday() >= 5
        most = 4 if days_ago < DAYS / 3 else 2
        count = self.random.choice([0, 0, 1]) if is_weekend else self.random.randint(1, most)
        for project in self.random.choices(PROJECTS, [5, 4, 2, 1], k=count):
            self.chat(self.session(project, days=days_ago, minutes=self.random.randint(60, 300)), project)

    def chat(self, log, project):
        for question in self.random.sample(list(project.questions), self.random.randint(1, 2)):
            log.prompt(question)
            log.run("git status --short", "")
            if self.random.random() < 0.25:
                command = self.random.choice(list(project.stumbles))
                error, remedy = project.stumbles[command]
                log.run(command, error, exit_code=1)
                log.run(remedy, "done")
                log.run(command, project.passed if command == project.check else "done")
            log.answer(project.questions[question])
        log.save()

    def change_over_time(self, project, changes):
        for number, change in enumerate(changes):
            log = self.session(project, days=80 - 35 * number, minutes=self.random.randint(0, 300))
            log.prompt(change.prompt)
            self.make_change(log, project, change)

    def make_change(self, log, project, change):
        log.remark(f"I'll start with `{change.file}`.")
        log.run(f"cat {change.file}", (log.folder / change.file).read_text())
        if change.failure:
            log.run(project.check, change.failure, exit_code=1)
        log.edit(change.file, change.old, change.new)
        log.run(project.check, project.passed)
        log.answer(change.answer)
        log.save()

    def leak(self):
        log = self.session(INFRA, "claude-sonnet-4-5", days=3)
        log.prompt(f"The release job cannot push images. Its token is {SECRET}")
        log.write("deploy/release.env", f"REGISTRY=registry.example.com\nGITHUB_TOKEN={SECRET}\n")
        log.answer("The job now reads its token from `deploy/release.env`. **Rotate it**, since it was pasted here.")
        return log.save()

    def live(self):
        done = self.session(TILES, "claude-sonnet-4-5", minutes=21)
        done.prompt("Run the tests and tell me if we can release")
        done.run(TILES.check, TILES.passed)
        done.answer("All 31 tests pass, and the changelog is up to date. It is ready to release.")

        failed = self.session(INFRA, "gpt-5-codex", minutes=14)
        failed.prompt("Move the nightly backup to 02:00 and alert if it takes over an hour")
        failed.run("make validate", INFRA.passed)
        failed.fail(ERROR)

        asking = self.session(CHECKOUT, "claude-opus-4-5", minutes=8)
        asking.prompt("Add partial refunds to the payment client")
        asking.run(CHECKOUT.check, CHECKOUT.passed)
        asking.ask(QUESTION)

        working = self.session(STOREFRONT, "claude-sonnet-4-5", minutes=5)
        working.prompt("Skip the product search while the query is empty")
        working.edit("src/useSearch.ts", "  useEffect(() => {\n", "  useEffect(() => {\n    if (!query) return;\n")
        working.call("Bash", {"command": STOREFRONT.check})

        clashing = self.session(STOREFRONT, "gpt-5-codex", minutes=3)
        clashing.prompt("Show at most twenty search results")
        clashing.edit("src/useSearch.ts", "  return results;\n", "  return results.slice(0, 20);\n")

        logs = {"done": done, "failed": failed, "asking": asking, "working": working, "clashing": clashing}
        return {name: log.save() for name, log in logs.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write an invented home.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    write_home(options.folder.resolve(), options.seed)
