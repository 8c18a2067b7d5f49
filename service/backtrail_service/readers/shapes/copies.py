"""Sessions that lie both in a database and in the files that it replaced."""

from backtrail_service.readers.transcript import Transcript
from backtrail_service.records import Message, Time


def outrank_equal_copies(out: Transcript, time: Time) -> None:
    """Of several copies, the one with the most keys is listed. A mark without text decides a tie."""
    out.add(Message("preferred copy", "", time, [], counted=False))
