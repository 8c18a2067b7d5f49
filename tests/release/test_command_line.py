"""A script that was written against a release keeps working: its flags, exit codes and JSON keys."""

import json
import re
import shlex

import pytest

from tests.release.documents import typed_keys
from tests.release.history import delete_some_logs, write_logs, write_memories
from tests.release.programs import TODAY, scratch_home
from tests.support.logs import CLAUDE, claude, plain

# They run in this order, with --json. One of each command, and of each flag that changes the shape.
CALLS = [
    "locate",
    "scan",
    "search walrus --count --limit 3",
    "search --ranked walrus",
    "search nowhere",
    "session living --tools",
    "session living-fork",
    "stats --daily",
    "stats --by model",
    "stats --by week --timezone Asia/Tokyo",
    "tools",
    "now --since 2026-01-01",
    "timeline",
    "tail walrus --cursor {cursor} --timeout 0 --kind session",
    "wait walrus --role user --cursor {cursor} --timeout 0",
    "wait nowhere --timeout 0",
    "open {pointer} --around 1",
    "open log:nobody#seq=1@00000000",
    "doctor",
    "memory write 'Otters hold hands' --tags zoo --evidence {pointer}",
    "memory write 'Otters hold hands'",
    "memory search otters",
    "memory list --include-void",
    "memory show 1",
    "memory show 99",
    "memory update 1 --text 'The walrus is up'",
    "memory update 1 --text 'Too late' --expected-revision 1",
    "memory confirm 1",
    "memory confirm --all",
    "memory history 1",
    "memory revert 1 1",
    "memory recall",
    "memory doctor",
    "memory export",
    "memory export --as dsh-ltm",
    "memory export --out export.json",
    "memory import export.json",
    "memory merge 1 6",
    "memory void 2",
    "memory forget 2",
    "purge --archived --dry-run",
    "purge -s purged",
    "daemon install --systemd",
    "daemon uninstall --systemd",
    "daemon start",
    "daemon status",
    "daemon stop",
    "daemon status",
]

_SUBCOMMAND = re.compile(r"^ {4}([a-z][\w-]*)(?: {2}|$)", re.MULTILINE)
_ARGUMENT = re.compile(r"^ {2}([-{].*?)(?: {2}|$)", re.MULTILINE)


def help_pages(program, command=""):
    """Return the help of a command and of all below it, by their names."""
    page = program.output(*command.split(), "--help")
    pages = {command: page}
    for name in _SUBCOMMAND.findall(page):
        pages |= help_pages(program, f"{command} {name}".strip())
    return pages


def spellings(page):
    """Return what a help page lets one type, such as `--json`, `--limit VALUE` and `--by week`."""
    found = set()
    for argument in _ARGUMENT.findall(page):
        flags = re.findall(r"(?:^|, )(-[\w-]+)", argument) or [""]
        if choices := re.search(r"\{(.*?)\}", argument):
            values = choices[1].split(",")
        elif " " in argument.replace(", ", ","):
            values = ["VALUE"]
        else:
            values = [""]
        found |= {f"{flag} {value}".strip() for flag in flags for value in values}
    return found


@pytest.fixture(scope="module")
def released_pages(release):
    with scratch_home():
        return help_pages(release)


def test_every_command_flag_and_choice_is_still_there(released_pages):
    assert {"-s VALUE", "--json", "--by week"} <= spellings(released_pages["stats"])
    with scratch_home():
        pages = help_pages(TODAY)
    lost = [
        f"{command} {spelling}"
        for command, page in released_pages.items()
        for spelling in sorted(spellings(page) - spellings(pages.get(command, "")))
    ]
    assert lost == []


def test_every_command_that_prints_json_is_called(released_pages):
    for command, page in released_pages.items():
        if "--json" in spellings(page):
            assert any(call.startswith(command) for call in CALLS), command


def outcomes(program):
    """Return the exit code and the keys of each call, in a home of its own."""
    found = set()
    with scratch_home() as home:
        write_logs(home)
        home.jsonl(f"{CLAUDE}/untold.jsonl", [plain("Hello", role="assistant")])  # its mid_turn is null
        cursor = program.json("now")["cursor"]
        pointer = program.json("search", "living overslept")["matches"][0]["pointer"]
        delete_some_logs(home)
        home.append(f"{CLAUDE}/living.jsonl", [claude("user", "late", "One more walrus", 20, "living")])
        home.append(f"{CLAUDE}/living.jsonl", b"{a damaged line\n")
        write_memories(program, pointer)
        for call in CALLS:
            done = program.run(*shlex.split(call.format(cursor=cursor, pointer=pointer)), "--json")
            assert done.stdout, f"{call}: {done.stderr}"
            found.add(f"{call} -> exit {done.returncode}")
            found |= {f"{call} -> {key}" for key in typed_keys(json.loads(done.stdout))}
    return found


@pytest.mark.timeout(600)
def test_every_exit_code_and_json_key_is_still_there(release):
    assert sorted(outcomes(release) - outcomes(TODAY)) == []
