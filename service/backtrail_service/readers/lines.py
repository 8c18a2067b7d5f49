"""Reading JSONL, plain or zstd, from any line on and in bounded memory."""

import io
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import zstandard

from backtrail_service.readers.damaged_lines import salvage
from backtrail_service.readers.values import OversizedError, Row, decode, parse
from backtrail_service.sources.formats import COMPRESSED

LONGEST_LINE = 128 << 20
LARGEST_WINDOW = 256 << 20
"""Of a zstd frame. Reading one takes as much memory."""
_READ_BUFFER = 1 << 20
# zstd can expand its input 30,000 times and has no limit on output, so it gets its input in small chunks.
_INPUT_CHUNK = 1 << 10
_LARGEST_RATIO = 2000
_RUN_BYTES = 1 << 17
_RUN_ROWS = 16
_LONG_LINE = 4096
_MANY_LINES = 20_000
_NEWLINE = ord("\n")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_RECORDS_JOINED_BY_CR = b"}\r{"


class UnreadableError(Exception):
    """This content cannot be read, and trying again will not help. The message says why."""


class SharedLine(int):
    """The line number of a record that is not the first on its line.

    Readers make keys of line numbers, so as text it differs from its neighbours: the second on line 7 is `7.2`.
    """

    ordinal = 0

    def __repr__(self) -> str:
        return f"{int(self)}.{self.ordinal}"


class Lines:
    """The lines of a file, from `offset`, where line number `line` has just ended."""

    def __init__(self, file: BinaryIO, path: str, offset: int = 0, line: int = 0) -> None:
        file.seek(offset)
        self._frames = _Frames(file) if path.endswith(COMPRESSED) else None
        self._stream = io.BufferedReader(self._frames, _READ_BUFFER) if self._frames else file
        self._start = offset
        self.line = line
        self.consumed = 0
        """Bytes of text in the lines so far."""
        self.unfinished = False
        """The file ends inside a line, which is held back."""
        self.has_bare_returns = False
        """That line is really many, each ended by a carriage return alone."""
        self.lacks_line_end = False
        """The last line is whole, but no line end follows it yet."""
        self.oversized = 0
        """How many lines were skipped for their size."""
        self.passes_over: Callable[[bytes], bool] = lambda _: False
        """Whether a long line need not be parsed, and yields nothing."""
        self._ended = False
        self._extra_records = 0
        self._is_inside_line = False
        """Records were taken from a line that is not done with."""

    def __iter__(self) -> Iterator[Row | None]:
        """Yield each object, or None for a line that holds none or is damaged. Blank lines are passed over."""
        # Every line of every log passes here, so the usual case makes no call that it can do without.
        readline = self._stream.readline
        while data := readline(LONGEST_LINE):
            size = len(data)
            is_closed = data[-1] == _NEWLINE
            if not is_closed and size == LONGEST_LINE:
                rest_size, is_closed = self._skip_rest_of_line()
                size += rest_size
                data = b"oversized"  # no JSON, so it counts as a bad line
                self.oversized += 1
            elif size > _LONG_LINE and is_closed and self.passes_over(data):
                data = b""  # as a blank line
            try:
                row = parse(data)
            except ValueError as error:
                row = None
                if isinstance(error, OversizedError):
                    if is_closed:
                        self.oversized += 1
                elif found := _records_within(data, is_closed):
                    yield from self._read_damaged_line(found, size, is_closed)
                    if is_closed:
                        continue
                    break
            is_blank = row is None and not data.lstrip(_BYTE_ORDER_MARK).strip()
            if not is_closed and not isinstance(row, dict):
                self.unfinished = not is_blank
                self.has_bare_returns = _RECORDS_JOINED_BY_CR in data
                break
            self.line += 1
            if self._frames:
                self._refuse_flood(self.line)
            self.consumed += size
            self.lacks_line_end = not is_closed
            if not is_blank:
                yield row if isinstance(row, dict) else None
            if not is_closed:  # what is written from now on belongs to this line
                break
        self._ended = True
        if self._frames is not None and self._frames.is_inside_frame:
            self.unfinished = True

    def in_runs(self) -> Iterator[list[tuple[int, Row | None]]]:
        """Yield what iterating gives, with line numbers, several at a time.

        Parsing and reading are each faster when they do not take turns at every line.
        """
        run: list[tuple[int, Row | None]] = []
        end = self.consumed + _RUN_BYTES
        try:
            for row in self:
                run.append((self.line, row))
                if self.consumed >= end or len(run) >= _RUN_ROWS:
                    yield run
                    run = []
                    end = self.consumed + _RUN_BYTES
        except UnreadableError:
            yield run  # what came before the damage
            raise
        yield run

    def _skip_rest_of_line(self) -> tuple[int, bool]:
        """Return how many bytes were skipped, and whether a line end was the last of them."""
        size = 0
        while data := self._stream.readline(_READ_BUFFER):
            size += len(data)
            if data[-1] == _NEWLINE:
                return size, True
        return size, False

    def _read_damaged_line(self, found: Iterator[Row | None], size: int, is_closed: bool) -> Iterator[Row | None]:
        """Yield the line's whole records, then one None if any of it is lost."""
        number = self.line + 1
        records = 0
        has_loss = False
        ends_torn = False
        self._is_inside_line = True
        for row in found:
            if row is None:
                ends_torn = True
                continue
            has_loss |= ends_torn
            ends_torn = False
            records += 1
            if records == 1:
                self.line = number
            else:
                self.line = SharedLine(number)
                self.line.ordinal = records
                self._extra_records += 1
            if self._frames:
                self._refuse_flood(number + self._extra_records)
            yield row
        self.line = number
        if has_loss or (ends_torn and is_closed):
            yield None
        if ends_torn and not is_closed:
            self.unfinished = True
            self.line = number - 1
            return
        self._is_inside_line = False
        self.consumed += size
        self.lacks_line_end = not is_closed

    def _refuse_flood(self, lines: int) -> None:
        if lines > _MANY_LINES and lines > self.position:
            raise UnreadableError("expands to more lines than it has bytes, which no log does")

    def finish_line(self) -> bool:
        """Step over the line end that the previous line lacked. False if the line went on instead."""
        rest = self._stream.readline(_READ_BUFFER)
        self.consumed += len(rest)
        self.lacks_line_end = not rest.endswith(b"\n")
        return not rest.strip()

    @property
    def resume_offset(self) -> int | None:
        """Where a later read can take over; None inside a compressed frame or a damaged line."""
        if self._is_inside_line:
            return None
        if self._frames is None:
            return self._start + self.consumed
        is_between_frames = self._ended and not self.unfinished and self._frames.produced == self.consumed
        return self._start + self._frames.taken if is_between_frames else None

    @property
    def position(self) -> int:
        """The offset in the file, compressed or not, up to which it has been read."""
        return self._start + (self._frames.taken if self._frames else self.consumed)


def _records_within(line: bytes, is_closed: bool) -> Iterator[Row | None] | None:
    """Return what `salvage` finds in a line that does not parse, or None if that is no record."""
    has_bare_returns = not is_closed and _RECORDS_JOINED_BY_CR in line
    if has_bare_returns or b"}" not in line:
        return None
    found = salvage(decode(line), is_closed)
    for losses, row in enumerate(found):
        if row is not None:
            return chain([None, row] if losses else [row], found)
    return None


class _Frames(io.RawIOBase):
    """Decompresses a chain of zstd frames. Unlike zstandard's readers, it tells when the last is cut."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._decompressor = zstandard.ZstdDecompressor(max_window_size=LARGEST_WINDOW)
        self._frame = self._decompressor.decompressobj()
        self._input = b""
        self._output = memoryview(b"")
        self.taken = 0
        """Compressed bytes that were used."""
        self.produced = 0
        """Bytes of text that they gave."""
        self.is_inside_frame = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._output and self._decompress_more():
            pass
        size = min(len(buffer), len(self._output))
        buffer[:size] = self._output[:size]
        self._output = self._output[size:]
        return size

    def _decompress_more(self) -> bool:
        """Decompress the next chunk of input. Return False at the end of the file."""
        chunk = self._input or self._file.read(_INPUT_CHUNK)
        self._input = b""
        if not chunk:
            return False
        try:
            self._output = memoryview(self._frame.decompress(chunk))
        except zstandard.ZstdError as error:
            if "too much memory" in str(error):
                limit = f"{LARGEST_WINDOW >> 20} MiB"
                raise UnreadableError(f"has a zstd window over the limit of {limit}; pack it without --long") from None
            raise UnreadableError(f"is damaged: {error}") from None
        self.is_inside_frame = not self._frame.eof
        if self._frame.eof:
            self._input = self._frame.unused_data
            self._frame = self._decompressor.decompressobj()
        self.taken += len(chunk) - len(self._input)
        self.produced += len(self._output)
        if self.produced > 2 * LONGEST_LINE and self.produced > self.taken * _LARGEST_RATIO:
            raise UnreadableError(f"expands more than {_LARGEST_RATIO} times, which no log does")
        return True
