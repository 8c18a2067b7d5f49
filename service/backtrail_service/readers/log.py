"""The file that a reader is reading."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, BinaryIO

from backtrail_service.readers.lines import Lines, UnreadableError
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import OversizedError, Row, as_name, decode, parse
from backtrail_service.records import Label, SessionFacts, Time
from backtrail_service.sources.formats import stem
from backtrail_service.sources.model import Source
from backtrail_service.sources.opening import open_source, read_source
from backtrail_service.sources.stamps import SideFiles, side_stamp

LARGEST_DOCUMENT = 256 << 20
_READ_BUFFER = 1 << 18


class Log:
    """Gives a reader the file's content, and takes its sessions, labels and complaints."""

    def __init__(self, path: str, source: Source, fingerprints: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.source = source
        self.stem = stem(path)
        self.folder = os.path.dirname(path)
        self.transcripts: dict[str, Transcript] = {}
        self.slots: set[str] = set()
        """Every session that the file holds, read this time or not."""
        self.labels: list[Label] = []
        self.notes: list[str] = []
        self.invalid = 0
        """Bad lines or rows that belong to no one session."""
        self.may_be_empty = False
        """The reader understood the file, so finding no message in it is no fault."""
        self.side_files: SideFiles = {}
        """The stamp of each other file that the reading depends on, by path."""
        self.touched: set[str] | None = None
        """The only sessions of a database that can have changed; None if any can have."""
        self.content: bytes | None = None
        """The whole file, if it was fetched ahead. Else it is read from the disk."""
        self.on_growth: Callable[[int], None] = lambda _: None
        self._fingerprints = fingerprints or {}

    def transcript(self, slot: str = "", fingerprint: str = "") -> Transcript:
        """Return the session that `slot` names within this file. Its id is the slot, or else the file's stem."""
        slot = as_name(slot)  # a column of ids can hold NULL, whatever its type
        if slot not in self.transcripts:
            self.slots.add(slot)
            self.transcripts[slot] = Transcript(slot, SessionFacts(slot or self.stem), self._grow)
            self.transcripts[slot].fingerprint = fingerprint
        return self.transcripts[slot]

    def is_current(self, slot: str, fingerprint: str) -> bool:
        """Return whether the store has this session at this fingerprint. If so, it is kept without being read."""
        if self._fingerprints.get(slot) != fingerprint:
            return False
        self.slots.add(slot)
        return True

    def keep_all_but(self, touched: set[str]) -> None:
        """Keep every stored session as it is, but for these, which the reader has to look for."""
        self.touched = touched
        self.slots |= self._fingerprints.keys() - touched

    def forget_fingerprints(self) -> None:
        """Have every session read, whatever the store has of it."""
        self._fingerprints = {}

    def report(self, note: str) -> None:
        """Tell users, in the coverage, what of this file is missing and why. Never quote its text."""
        if note not in self.notes:
            self.notes.append(note)

    @cached_property
    def modified(self) -> Time:
        """The file's modification time, marked as a guess."""
        return guessed(moment(os.stat(self.path).st_mtime))

    def open(self, buffer_size: int = _READ_BUFFER) -> BinaryIO:
        """Open the file for reading bytes."""
        if self.content is not None:
            return io.BytesIO(self.content)
        return open_source(self.path, buffer_size)

    def head(self, size: int = 4096) -> bytes:
        """Return the file's first bytes."""
        with self.open(io.DEFAULT_BUFFER_SIZE) as file:
            return file.read(size)

    @cached_property
    def text(self) -> str:
        """The whole file, with every kind of line end as a newline."""
        text = decode(self._whole())
        if "\ufffd" in text or "\0" in text:
            self.report("is not all UTF-8, so some characters are lost; save it as UTF-8")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def json(self) -> Any:
        """The whole file, parsed. Raises `UnreadableError` if it is not JSON."""
        try:
            return parse(self._whole())
        except OversizedError as error:
            raise UnreadableError(str(error)) from None
        except ValueError as error:
            cause = "is nested too deeply" if "depth limit" in str(error) else f"is not valid JSON in UTF-8: {error}"
            raise UnreadableError(cause) from None

    def rows(self, out: Transcript | None = None) -> Iterator[tuple[int, Row]]:
        """Yield each line number and object of a JSONL file. Bad lines are counted against `out`."""
        with self.open(io.DEFAULT_BUFFER_SIZE) as file:
            lines = Lines(file, self.path)
            for row in lines:
                if row is not None:
                    yield lines.line, row
                elif out is not None:
                    out.invalid += 1
            if out is not None:
                self.report_on(lines)

    def report_on(self, lines: Lines) -> None:
        """Report the lines that a finished reading skipped or held back."""
        if lines.oversized:
            self.report("has a line over the limit of 128 MiB or 10 million objects and lists, which was skipped")
        if lines.has_bare_returns:
            self.report("ends its lines with CR alone; save it with LF or CRLF")
        elif lines.unfinished:
            self.report(f"line {lines.line + 1} is unfinished, and waits until it is whole")

    def beside(self, *segments: str) -> bytes:
        """Return the content of another file, relative to this one's folder; empty if it is missing.

        When that file changes or appears, this one is read again. Never pass a path found in a log.
        """
        path = self.depend_on(*segments)
        return _read_whole(path) if os.path.isfile(path) else b""

    def json_beside(self, *segments: str) -> Any:
        """Like `beside`, parsed; None if the file is missing or broken."""
        data = self.beside(*segments)
        try:
            return parse(data) if data else None
        except ValueError:
            self.invalid += 1
            self.report(f"{os.path.join(*segments)} beside it is not valid JSON")
            return None

    def names_beside(self, *segments: str) -> list[str]:
        """Like `beside`, for the sorted names in a folder."""
        path = self.depend_on(*segments)
        return sorted(os.listdir(path)) if os.path.isdir(path) else []

    def depend_on(self, *segments: str) -> str:
        """Return a path relative to this file's folder, and have this file read again when it changes."""
        path = os.path.normpath(os.path.join(self.folder, *segments))
        self.side_files[path] = side_stamp(path)
        return path

    def _whole(self) -> bytes:
        return _read_whole(self.path) if self.content is None else self.content

    def _grow(self, size: int) -> None:
        self.on_growth(size)


def is_plain_name(name: str) -> bool:
    """Whether an id from a log is safe to use as a path segment."""
    return name not in ("", ".", "..") and name.isprintable() and not any(mark in name for mark in "/\\")


def _read_whole(path: str) -> bytes:
    if os.path.getsize(path) > LARGEST_DOCUMENT:
        raise UnreadableError(f"is over the limit of {LARGEST_DOCUMENT >> 20} MiB for a file that is read whole")
    return read_source(path)
