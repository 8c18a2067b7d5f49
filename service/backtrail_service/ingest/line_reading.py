"""Running a line reader over a JSONL file, from its start or from a checkpoint."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from backtrail_service.ingest.checkpoint import Checkpoint, PrefixHash, edge_hash
from backtrail_service.ingest.file_output import FileOutput
from backtrail_service.ingest.jobs import Prefetched
from backtrail_service.readers.base import READER_FAULTS, LineReader
from backtrail_service.readers.lines import Lines, UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript


def read_from_start(output: FileOutput, reader_type: type[LineReader]) -> None:
    with output.log.open() as file:
        reading = _LineReading(output, reader_type, file, Lines(file, output.log.path))
        reading.begin()
        reading.read_to_end()


def resume(output: FileOutput, reader_type: type[LineReader], saved: Checkpoint) -> bool:
    """Read what was appended after a checkpoint. Return False, with nothing read, if more than that has changed."""
    with _open_to_resume(output) as file:
        if not saved.holds_for(file, output.stamp, output.job.run):
            return False
        lines = Lines(file, output.log.path, saved.offset, saved.line)
        if saved.lacks_line_end and not lines.finish_line():
            return False
        reading = _LineReading(output, reader_type, file, lines)
        reading.restore(saved)
        reading.read_to_end()
    return True


def _open_to_resume(output: FileOutput) -> BinaryIO:
    prefetched = output.job.prefetched
    if prefetched and prefetched.tail_offset:
        return io.BufferedReader(_HeadAndTail(prefetched))
    return output.log.open()


class _LineReading:
    def __init__(self, output: FileOutput, reader_type: type[LineReader], file: BinaryIO, lines: Lines) -> None:
        output.reader = reader_type
        output.log.on_growth = output.batcher.grow
        self._output = output
        self._log = output.log
        self._file = file
        self._lines = lines
        self._reader = reader_type()
        self._out = output.log.transcript()
        self._prefix_hash = PrefixHash()

    def begin(self) -> None:
        self._call_hook(self._reader.begin)

    def restore(self, saved: Checkpoint) -> None:
        """Put everything back as it was when the checkpoint was saved."""
        vars(self._reader).update(saved.state)
        self._prefix_hash = saved.prefix_hash or PrefixHash()
        self._out.session = saved.session
        self._out.opening = saved.opening
        self._out.echo_calls = saved.echo_calls
        self._out.invalid = saved.invalid
        self._out.restarts = False
        self._lines.oversized = saved.oversized
        self._output.has_yielded = saved.has_yielded
        self._log.notes = saved.notes
        for path in saved.side_files:
            self._log.depend_on(path)

    def read_to_end(self) -> None:
        self._output.checkpoint = ""
        try:
            if not self._lines.lacks_line_end:
                self._read_rows()
        except UnreadableError:
            self._out.is_complete = True  # what came before the damage is all there is
            raise
        self._output.report_odd_times([self._out])
        lasting_notes = list(self._log.notes)  # `catch_up` makes its own anew each time
        self._call_hook(self._reader.catch_up)
        self._save_checkpoint(lasting_notes)
        self._log.report_on(self._lines)
        self._out.is_complete = True

    def _read_rows(self) -> None:
        # Every line of every log passes here, so the loop looks up no more than it must.
        lines = self._lines
        out = self._out
        read = self._reader.read
        batcher = self._output.batcher
        start = lines.position
        lines.passes_over = self._reader.passes_over
        for run in lines.in_runs():
            for line, row in run:
                try:
                    if row is None:
                        out.invalid += 1
                    else:
                        read(row, line, out)
                except READER_FAULTS:
                    out.invalid += 1
            if batcher.is_full:
                self._output.report_odd_times([out])
                self._save_checkpoint(self._log.notes)
                self._output.add_update([out], done_bytes=lines.position - start)
                batcher.flush()

    def _call_hook(self, hook: Callable[[Log, Transcript], None]) -> None:
        """Call a reader's `begin` or `catch_up`. If it fails, the rows of the file are still worth having."""
        try:
            hook(self._log, self._out)
        except OSError:
            raise  # may pass, and then the file is tried again
        except UnreadableError as error:
            self._log.report(f"has a file beside it that {error}")
        except READER_FAULTS as error:
            self._log.report(f"is read only in part: its reader failed in {hook.__name__} ({type(error).__name__})")

    def _save_checkpoint(self, notes: list[str]) -> None:
        """Set the output's checkpoint to the present place, or clear it if no reading could resume there."""
        output = self._output
        output.checkpoint = ""
        offset = self._lines.resume_offset
        if offset is None:
            return
        self._prefix_hash = self._prefix_hash.extended_to(self._file, offset)
        checkpoint = Checkpoint(
            stamp=output.stamp,
            offset=offset,
            edge_hash=edge_hash(self._file, offset),
            prefix_hash=self._prefix_hash,
            run=output.job.run,
            line=self._lines.line,
            lacks_line_end=self._lines.lacks_line_end,
            reader=self._reader.stored_name,
            state=vars(self._reader),
            session=self._out.session,
            opening=self._out.opening,
            echo_calls=self._out.echo_calls,
            invalid=self._out.invalid,
            oversized=self._lines.oversized,
            has_yielded=output.has_yielded or bool(self._out.messages),
            notes=notes,
            side_files=list(self._log.side_files),
        )
        # A reader whose state is no JSON reads the file from its start each time.
        with suppress(TypeError, ValueError):
            output.checkpoint = checkpoint.dump()


class _HeadAndTail(io.RawIOBase):
    """A large file of which only the two ends were fetched. Resuming needs nothing between them."""

    def __init__(self, prefetched: Prefetched) -> None:
        self._prefetched = prefetched
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._prefetched.stamp.size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        start = self._position
        if start >= self._prefetched.tail_offset:
            start -= self._prefetched.tail_offset
            part = self._prefetched.tail
        elif start < len(self._prefetched.head):
            part = self._prefetched.head
        else:
            raise OSError(f"byte {start} was not fetched")
        data = part[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
