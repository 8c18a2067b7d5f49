"""Many records in columns, the form in which they are streamed.

Making an object of each record and converting it costs several times as much as reading it. But most of a record's
fields are those of many others in its session, so a page holds each such combination once, as a template.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from backtrail_service.records import Pointer, Record, Time


class Particulars(NamedTuple):
    """What the records of one template differ in. Each column has an item for each record of the page."""

    template: Sequence[str]
    """A key of the page's `templates`."""
    place: Sequence[int]
    line: Sequence[int]
    written: Sequence[str]
    instant: Sequence[int]
    number: Sequence[int]
    """Of its pointer, as is `digest`."""
    digest: Sequence[str]
    call_id: Sequence[str]
    files: Sequence[str]
    """This and `call_id` belong in `meta`, unless they are empty."""
    header: Sequence[int]
    text: Sequence[bytes]
    """In UTF-8, which a mask may have cut inside a character."""


@dataclass(frozen=True)
class RecordPage:
    """Masked records, in order. Iterating makes each a whole `Record`."""

    templates: dict[str, Record]
    """Records whose particulars are left empty."""
    particulars: Particulars

    def __iter__(self) -> Iterator[Record]:
        rows = zip(*self.particulars, strict=True)
        for key, place, line, written, instant, number, digest, call_id, files, header, text in rows:
            template = self.templates[key]
            meta = dict(template.meta)
            if call_id:
                meta["call_id"] = call_id
            if files:
                meta["files"] = files
            yield replace(
                template,
                place=place,
                line=line,
                time=Time(written, instant),
                pointer=Pointer(template.session, number, digest),
                meta=meta,
                header=header,
                text=text.decode(errors="replace"),
            )
