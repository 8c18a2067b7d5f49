"""`backtrail recover`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.origins import origin_document
from backtrail.cli.output.terminal import remark
from backtrail.display.local_time import minute
from backtrail.display.text import clean, counted, preview, short_path
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.v1.edits_pb2 import Recovery

_LISTED_DOUBTS = 10
_MASK = "***"


def add_arguments(parser: Parser) -> None:
    parser.add_argument("target", metavar="PATH", help="the file, which need not exist any more")
    parser.add_argument("--at", metavar="TIME", help="as it was then: 2026-03-01T09:30, yesterday (its end), 90m")
    parser.add_argument("--out", metavar="FILE", help="write it there, unmasked, instead of printing it")
    parser.flag("--force", "let --out overwrite a file")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("src/draft.py --out src/draft.py", "src/login.py --at 2h")


def run(arguments: Namespace) -> bool:
    if arguments.out is not None:
        if os.path.lexists(arguments.out) and not arguments.force:
            raise BacktrailError(f"{arguments.out} exists; add --force to overwrite it", "ALREADY_EXISTS")
        arguments.no_redact |= not arguments.hub  # which a daemon over TCP refuses
    elif arguments.force:
        raise BacktrailError("--force needs --out FILE", "INVALID_ARGUMENT")
    with connect(arguments) as client:
        found = client.recover(arguments.target, **options(arguments, "at", "no_redact"))
        text = "".join(found)
    recovery = found.summary
    if arguments.hub and _MASK in text:
        remark(f"warning: a hub holds only masked text, so each {_MASK} may stand for a secret")
    if recovery.base and arguments.out is not None:
        os.makedirs(os.path.dirname(arguments.out) or ".", exist_ok=True)
        with open(arguments.out, "wb" if arguments.force else "xb") as file:
            file.write(text.encode())
        text = ""
    if arguments.json:
        document = _document(recovery, text, arguments.out)
        documents.print_json({**document, **documents.covered(found.coverage, arguments.brief)})
    elif sys.stdout.isatty() and text:
        print(clean(text, multiline=True).removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode())
    _report(recovery, arguments)
    print_notes(found.coverage, arguments)
    return bool(recovery.base)


def _document(recovery: Recovery, text: str, out: str | None) -> documents.Document:
    return {
        "command": "recover",
        **documents.pick(recovery, "path base base_name edits masked doubt_count"),
        "last_edit": origin_document(recovery.last_edit) if recovery.HasField("last_edit") else None,
        "doubts": [documents.pick(doubt, "kind message pointer command") for doubt in recovery.doubts],
        "out": out,
        "text": text,
    }


def _report(recovery: Recovery, arguments: Namespace) -> None:
    """Say on stderr what the text rests on, and all that speaks against it."""
    if not recovery.base:
        when = " by that time" if arguments.at else ""
        remark(f"The logs hold no whole text of {short_path(recovery.path)}{when}.")
    elif recovery.base != "write" or sys.stderr.isatty() or arguments.out:
        remark(_basis(recovery) + (f" Written to {arguments.out}." if arguments.out else ""))
    for doubt in recovery.doubts[:_LISTED_DOUBTS]:
        command = f": {preview(doubt.command, 80)}" if doubt.command else ""
        pointer = f" ({doubt.pointer})" if doubt.pointer else ""
        remark(f"warning: {doubt.message}{command}{pointer}")
    if recovery.doubt_count > _LISTED_DOUBTS:
        remark(f"warning: {recovery.doubt_count - _LISTED_DOUBTS:,} more; --json lists them")
    if recovery.masked:
        remark(f"warning: {counted(recovery.masked, 'secret')} masked; --out FILE writes the text as it was")


def _basis(recovery: Recovery) -> str:
    last = recovery.last_edit
    ending = f" The last was by {last.agent or last.session} at {minute(last.time)}." if last.pointer else ""
    if recovery.base == "write":
        return f"Replayed a whole write and {counted(recovery.edits - 1, 'edit')}.{ending}"
    if not recovery.edits:
        return "This is the file on disk, without any edits after that time. It may hold a person's changes too."
    base = f"the version in git commit {recovery.base_name[:12]}" if recovery.base == "commit" else "the file on disk"
    return f"Replayed {counted(recovery.edits, 'edit')} on {base}, for want of a whole write that they fit.{ending}"
