"""An opaque file, of which only a title can be had."""

import re

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.values import decode
from backtrail_service.records import Message, Part, Piece

_TITLE = "[A-Za-z0-9\u4e00-\u9fff][^\x00-\x1f\x7f-\x9f\ufffd]{2,80}"  # too slow to compile at every start
_SEARCHED_BYTES = 512


class BinaryReader(DocumentReader):
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        found = re.search(_TITLE, decode(log.head(_SEARCHED_BYTES)))
        out = log.transcript()
        out.session.title = found[0].strip() if found else log.stem
        out.add(Message("title", "", log.modified, [Piece(Part.MESSAGE, out.session.title)]))
        log.report("is in a binary format, of which only a title can be read")
