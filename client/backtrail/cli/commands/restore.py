"""`backtrail restore`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_connection, add_json
from backtrail.cli.connection import connect
from backtrail.cli.output import documents
from backtrail.cli.output.terminal import remark
from backtrail.display.text import clean, counted, short_path

if TYPE_CHECKING:
    from backtrail.v1.backups_pb2 import Restoration

_IDS_SHOWN = 10


def add_arguments(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a file that `backtrail backup` wrote, on any machine")
    add_json(parser)
    add_connection(parser)
    parser.examples("~/history.backup")


def run(arguments: Namespace) -> bool:
    with connect(arguments, activity="Restoring") as client:
        restored = client.restore(arguments.file).finish()
    if arguments.json:
        documents.print_json(_document(restored))
    else:
        _print(restored)
    return True


def _document(restored: Restoration) -> documents.Document:
    memories = restored.memories
    return {
        "command": "restore",
        "path": restored.path,
        "created": restored.created.ToJsonString(),
        "home": restored.home,
        "sessions": {
            **documents.pick(restored.sessions, "added extended present purged excluded out_of_scope"),
            "purged_there": list(restored.sessions.purged_there),
        },
        "memories": {
            **documents.pick(memories, "added updated present forgotten"),
            "renumbered": {str(old): new for old, new in sorted(memories.renumbered.items())},
            "conflicts": {str(ours): theirs for ours, theirs in sorted(memories.conflicts.items())},
        },
    }


def _print(restored: Restoration) -> None:
    from datetime import datetime

    sessions = restored.sessions
    memories = restored.memories
    made = datetime.fromtimestamp(restored.created.seconds).astimezone()
    print(clean(f"Restored {short_path(restored.path)}, made {made:%Y-%m-%d %H:%M} in {restored.home}."))
    _print_counts(
        "Sessions",
        sessions.added,
        {
            "extended": sessions.extended,
            "already here": sessions.present,
            "left out (purged here)": sessions.purged,
            "left out (excluded by the config)": sessions.excluded,
        },
    )
    _print_counts(
        "Memories",
        memories.added,
        {
            "updated": memories.updated,
            "already here": memories.present,
            "left out (forgotten here)": memories.forgotten,
        },
    )
    if sessions.out_of_scope:
        out_of_scope = counted(sessions.out_of_scope, "added session")
        print(f"No search reached {out_of_scope} on the old machine either; `backtrail doctor` tells what would.")
    for name in sessions.purged_there:
        purge = shlex.join(["backtrail", "purge", "-s", name])
        print(clean(f"A session that was purged on the old machine is still here; to erase it: {purge}"))
    for ours, theirs in sorted(memories.conflicts.items()):
        print(f"Memory {ours} was changed on both sides; the backup's version is now memory {theirs}.")
    if memories.renumbered:
        first = sorted(memories.renumbered.items())[:_IDS_SHOWN]
        more = "; --json lists the rest" if len(memories.renumbered) > _IDS_SHOWN else ""
        remark(
            f"Memories whose ids were taken have new ones: {', '.join(f'{old} is {new}' for old, new in first)}{more}."
        )


def _print_counts(subject: str, added: int, others: dict[str, int]) -> None:
    parts = [f"{added:,} added", *(f"{count:,} {outcome}" for outcome, count in others.items() if count)]
    print(f"{subject}: {', '.join(parts)}.")
