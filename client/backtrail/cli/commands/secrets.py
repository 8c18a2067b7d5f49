"""`backtrail secrets`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_period, add_sources, add_speakers
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import CYAN, DIM, MAGENTA, print_table, remark
from backtrail.display.local_time import minute
from backtrail.display.text import clean, counted

if TYPE_CHECKING:
    from backtrail.v1.secrets_pb2 import Secret, SecretTotals

_SHOWN = 20
_SESSIONS_IN_EXAMPLE = 5
_SIGHTING = "time session pointer agent part"


def add_arguments(parser: Parser) -> None:
    parser.flag("--all", f"list more than the first {_SHOWN}")
    parser.flag("--no-redact", "has no effect: this command never shows a secret")
    add_sources(parser)
    add_period(parser)
    add_speakers(parser)
    parser.examples("", "--project . --since 1w", "--part tool_result --json")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        call = client.secrets(**options(arguments), limit=0 if arguments.all or arguments.json else _SHOWN)
        found = list(call)
    if arguments.json:
        kinds = [documents.pick(each, "kind confidence credentials sightings unlisted") for each in call.summary.kinds]
        documents.print_json(
            {
                "command": "secrets",
                **documents.TOOL,
                "records": call.summary.records,
                "kinds": kinds,
                "secrets": list(map(_document, found)),
                **documents.covered(call.coverage, arguments.brief),
            }
        )
    elif found:
        _print_kinds(call.summary)
        _print_secrets(found, call.summary)
    else:
        remark(f"No credentials were found in {counted(call.summary.records, 'record')}.")
    print_notes(call.coverage, arguments)
    if found and not arguments.json:
        _print_next_steps(found[0])
    return bool(found)


def _document(secret: Secret) -> documents.Document:
    return {
        **documents.pick(secret, "kind confidence count"),
        **documents.pick(secret.first, "session pointer"),
        "first": documents.pick(secret.first, _SIGHTING),
        "last": documents.pick(secret.last, _SIGHTING),
        "sessions": list(secret.sessions),
        "session_count": secret.session_count,
    }


def _print_kinds(totals: SecretTotals) -> None:
    rows = []
    for each in totals.kinds:
        more = "+" if each.unlisted else ""
        rows.append((each.kind, each.confidence, f"{each.credentials:,}{more}", f"{each.sightings + each.unlisted:,}"))
    print_table(("kind", "confidence", ">distinct", ">seen"), rows, (CYAN,))


def _print_secrets(secrets: list[Secret], totals: SecretTotals) -> None:
    rows = []
    for secret in secrets:
        times = (minute(secret.first.time), minute(secret.last.time))
        # A table's last column is cut to fit the terminal, so the pointer is not the last.
        rows.append((secret.kind, f"{secret.count:,}", f"{secret.session_count:,}", *times, secret.first.pointer, ""))
    print()
    header = ("credential", ">seen", ">sessions", "first", "last", "first seen at", "")
    print_table(header, rows, (CYAN, "", "", DIM, DIM, MAGENTA))
    total = sum(each.credentials for each in totals.kinds)
    if len(secrets) < total:
        remark(f"The first {len(secrets)} of {total:,}; --all lists the rest.")
    if any(each.unlisted for each in totals.kinds):
        remark("A kind with a + has more than one scan lists; narrow it with --project or --since.")


def _print_next_steps(secret: Secret) -> None:
    sessions = secret.sessions[:_SESSIONS_IN_EXAMPLE]
    flags = " ".join(f"-s {shlex.quote(session)}" for session in sessions)
    print("\nFor each, as here for the first:")
    print(clean(f"  1. See what it is for:   backtrail open {shlex.quote(secret.first.pointer)}"))
    print("  2. Rotate it. It stays in the agent's own log, and the model's provider may have it.")
    print(clean(f"  3. Erase the store's copy:   backtrail purge {flags}"))
    if len(sessions) < secret.session_count:
        print(f"     It is in {secret.session_count - len(sessions):,} more; --json names the sessions.")
