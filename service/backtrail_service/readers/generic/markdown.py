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
        page = parse_markdown(log.text)
        out = log.transcript()
        out.session.title = page.field("subject", "title", "name") or page.heading
        is_memory = page.has_frontmatter and log.source.kind == "memory"
        role = page.field("type") or ("memory" if is_memory else "")
        written = page.field("created", "date", "updated")
        time = moment(written) if written else log.modified
        text = page.field("statement", "content", "text") or page.body
        out.add(Message("text", role, time, [Piece(Part.MESSAGE, text)]))
