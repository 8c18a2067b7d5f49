"""`backtrail open`."""

from argparse import Namespace
from textwrap import indent

from backtrail.cli.arguments import Parser, add_no_redact, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import DIM, paint, paint_role, remark
from backtrail.display.local_time import minute
from backtrail.display.messages import speaker
from backtrail.display.text import clean
from backtrail.shared_flags import count

_VERDICTS = {
    "ok": "ok: the record is as it was cited.",
    "unverified": "unverified: there is no hash to check, so this is whatever stands at its place now.",
    "changed": "changed: other text stands at this place now.",
    "gone": "gone: the store has no such session or message.",
}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("pointer", metavar="POINTER", help="log:<session>#seq=<n>@<hash>, as --json gives it")
    parser.add_argument("--around", type=count, default=0, metavar="N", help="add N messages on each side")
    add_no_redact(parser)
    add_sources(parser, sessions=False)
    parser.examples("'log:3d0250e1#seq=12@9f3c1a7e' --around 2")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.open(arguments.pointer, **options(arguments, "around", "no_redact"))
        records = list(found)
    if arguments.json:
        documents.print_json(
            {
                "command": "open",
                "pointer": arguments.pointer,
                **documents.pick(found.summary, "status cited"),
                "records": list(map(documents.record, records)),
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        for number, record in enumerate(records):
            is_marked = len(records) > 1 and number == found.summary.cited
            mark = "▶ " if is_marked else ""
            who = paint_role(speaker(record), record.role)
            where = paint(clean(f"{minute(record.time)}  {record.pointer}  {record.machine}".rstrip()), DIM)
            print(f"{mark}{who}  {where}")
            print(indent(clean(record.text, multiline=True), "  "), end="\n\n")
        remark(_VERDICTS.get(found.summary.status, found.summary.status))
    print_notes(found.coverage, arguments)
    return bool(records)
