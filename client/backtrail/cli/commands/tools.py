"""`backtrail tools`."""

from argparse import Namespace

from backtrail.cli.arguments import Parser, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import BLUE, CYAN, bar, print_table, remark


def add_arguments(parser: Parser) -> None:
    add_sources(parser)
    add_period(parser)
    parser.examples("", "--project . --since 1w")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        call = client.tools(**options(arguments))
        found = list(call)
    if arguments.json:
        counts = [documents.pick(tool, "name count") for tool in found]
        documents.print_json(
            {"command": "tools", **documents.TOOL, "tools": counts, **documents.covered(call.coverage, arguments.brief)}
        )
    elif found:
        rows = [(tool.name, f"{tool.count:,}", bar(tool.count, found[0].count)) for tool in found]
        print_table(("tool", ">calls", ""), rows, (CYAN, "", BLUE))
    else:
        remark("No tool calls.")
    print_notes(call.coverage, arguments)
    return True
