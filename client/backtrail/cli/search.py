"""`backtrail search`."""

from argparse import Namespace

from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.local_time import minute
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import CYAN, DIM, MAGENTA, MATCH, ROLE_STYLES, clean, counted, paint, remark
from backtrail.v1.common_pb2 import Record
from backtrail.v1.logs_pb2 import Match, SearchSummary


def search(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.search(
            arguments.query, **options(arguments, "regex", "ranked", "limit", "context", "count", "echoes", "no_redact")
        )
        if arguments.json:
            matches = [match_document(match) for match in found]
            documents.print_json({
                "command": "search", **documents.TOOL, "query": arguments.query, "regex": arguments.regex,
                "ranked": arguments.ranked,
                **documents.pick(found.summary, "total_matches sessions_hit truncated"),
                "matches": matches, **documents.covered(found.coverage, arguments.brief),
            })  # fmt: skip
        else:
            printer = MatchPrinter()
            for match in found:
                printer.print(match)
                if arguments.ranked:
                    print(paint(f"  {clean(match.record.pointer)}", DIM))
            remark(_summary(found.summary, found.coverage.files, arguments.count))
    print_notes(found.coverage, arguments)
    return found.summary.total_matches > 0


def match_document(match: Match) -> documents.Document:
    return {
        **documents.record(match.record),
        "match": match.match,
        **({"score": round(match.score, 4)} if match.score else {}),
    }


class MatchPrinter:
    """A line for each record, under a heading whenever the session changes."""

    def __init__(self) -> None:
        self._session: tuple[str, str] | None = None

    def print(self, match: Match) -> None:
        text = match.record.text
        before, found, after = map(clean, (text[: match.start], text[match.start : match.end], text[match.end :]))
        self.print_line(match.record, f"{before}{paint(found, MATCH)}{after}")

    def print_line(self, record: Record, text: str) -> None:
        if self._session != (record.source, record.session):
            gap = "\n" if self._session else ""
            print(f"{gap}{paint(clean(record.session), MAGENTA)}  {paint(clean(record.agent or record.source), CYAN)}")
            self._session = (record.source, record.session)
        when, who = f"{clean(minute(record.time)):16}", f"{clean(speaker(record)):11}"
        print(f"  {paint(when, DIM)}  {paint(who, ROLE_STYLES.get(record.role, ''))}  {text}")


def speaker(record: Record) -> str:
    """The role for first-hand words; otherwise what kind of text it is."""
    return record.role if record.part == "message" else record.part.replace("_", " ")


def _summary(summary: SearchSummary, files: int, is_count: bool) -> str:
    if not summary.total_matches:
        return f"No matches in {counted(files, 'file')}."
    found = f"{counted(summary.total_matches, 'match', 'matches')} in {counted(summary.sessions_hit, 'session')}"
    if not summary.truncated:
        return f"{found}."
    return f"{found}{'' if is_count else ', and there are more'}; --limit 0 shows all."
