"""`backtrail locate`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_brief, add_connection, add_hub, add_json
from backtrail.cli.connection import connect
from backtrail.cli.output import documents
from backtrail.cli.output.no_sources import nothing_found
from backtrail.cli.output.notes import print_warnings
from backtrail.cli.output.sessions import on_machine
from backtrail.cli.output.terminal import CYAN, complain, print_table, remark
from backtrail.display.text import short_path


def add_arguments(parser: Parser) -> None:
    add_json(parser)
    add_brief(parser)
    add_hub(parser)
    add_connection(parser)
    parser.examples("", "--json")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.locate()
    if arguments.json:
        sources = {} if arguments.brief else {"sources": documents.sources(found.sources)}
        documents.print_json(
            {
                **documents.TOOL,
                "default_scope": list(found.default_scope),
                **sources,
                "config": found.config_path,
                "searched": list(found.searched),
                "warnings": list(found.warnings),
            }
        )
        print_warnings(found.warnings)
    elif found.sources:
        rows = [
            (
                on_machine(each.name, each.machine),
                each.kind,
                each.format,
                "on" if each.default_on else "off",
                short_path(each.path),
            )
            for each in found.sources
        ]
        print_table(("source", "kind", "format", "default", "path"), rows, (CYAN,))
        if not all(source.default_on for source in found.sources):
            remark("A source that is off is read when --source, --kind or --format selects it.")
        print_warnings(found.warnings)
    elif not found.config_path:
        complain("backtrail: nothing that this token may read has been pushed to the hub")
    else:
        complain(f"backtrail: {nothing_found(found)}")
    return bool(found.sources)
