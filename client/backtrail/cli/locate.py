"""`backtrail locate`."""

import textwrap
from argparse import Namespace

from backtrail.cli import documents
from backtrail.cli.connection import connect
from backtrail.cli.notes import print_warnings
from backtrail.cli.terminal import CYAN, complain, print_table, remark, short_path
from backtrail.v1.logs_pb2 import LocateResponse


def locate(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.locate()
    if arguments.json:
        sources = {} if arguments.brief else {"sources": documents.sources(found.sources)}
        documents.print_json({
            **documents.TOOL, "default_scope": list(found.default_scope), **sources,
            "config": found.config_path, "searched": list(found.searched), "warnings": list(found.warnings),
        })  # fmt: skip
        print_warnings(found.warnings)
    elif found.sources:
        rows = [
            (each.name, each.kind, each.format, "on" if each.default_on else "off", short_path(each.path))
            for each in found.sources
        ]
        print_table(("source", "kind", "format", "default", "path"), rows, (CYAN,))
        if not all(source.default_on for source in found.sources):
            remark("A source that is off is read when --source, --kind or --format selects it.")
        print_warnings(found.warnings)
    else:
        complain(f"backtrail: {nothing_found(found)}")
    return bool(found.sources)


def nothing_found(found: LocateResponse) -> str:
    # The first folder or two of each place say enough; `locate --json` has them whole.
    starts = [
        "/".join(short_path(place).split("/")[:2]) if short_path(place)[0] == "~" else place for place in found.searched
    ]
    places = textwrap.fill(
        ", ".join(dict.fromkeys(starts)), 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
    return (
        f"no agent logs were found. It looked under\n{places}\n"
        f'Point it elsewhere with --dir PATH, or add "sources" to {short_path(found.config_path)}.\n'
        "`backtrail locate --json` lists every place that was tried."
    ) + "".join(f"\nwarning: in the config, {warning}" for warning in found.warnings)
