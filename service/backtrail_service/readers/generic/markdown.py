"""A Markdown file as one session with one message."""

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.frontmatter import parse_markdown
from backtrail_service.readers.times import moment
from backtrail_service.records import Message, Part, Piece


class MarkdownReader(DocumentReader):
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        page, out = parse_markdown(log.text), log.transcript()
        out.session.title = page.field("subject", "title", "name") or page.heading
        role = page.field("type") or ("memory" if page.has_frontmatter and log.source.kind == "memory" else "")
        written = page.field("created", "date", "updated")
        text = page.field("statement", "content", "text") or page.body
        out.add(Message("text", role, moment(written) if written else log.modified, [Piece(Part.MESSAGE, text)]))
