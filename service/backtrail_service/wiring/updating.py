"""Reading, editing and writing one file, which its agent may be writing too."""

import os
import time
from collections.abc import Iterator

from backtrail_service.wiring import files, formats
from backtrail_service.wiring.document import Document
from backtrail_service.wiring.editing import Editor
from backtrail_service.wiring.model import Action, Edit, FileReport, Target, UnusableFileError, dotted
from backtrail_service.wiring.receipt import FileRecord, Receipt

_ATTEMPTS = 5
_PAUSE_S = 0.05


class Updater:
    """Updates files, and the receipt in memory. In a dry run it remembers what it would have written."""

    def __init__(self, receipt: Receipt, dry_run: bool) -> None:
        self._receipt = receipt
        self._dry_run = dry_run
        self._unwritten: dict[str, bytes | None] = {}

    def update(self, agent: str, target: Target) -> FileReport:
        """Make a file hold the target's entries for an agent, and no others of that agent."""
        try:
            with files.locked("" if self._dry_run else target.lock):
                return self._keep_trying(agent, target)
        except UnusableFileError as error:
            return FileReport(target.path, "refused", notes=[str(error)])
        except OSError as error:
            return FileReport(target.path, "refused", notes=[error.strerror or str(error)])

    def read(self, path: str) -> bytes | None:
        real = os.path.realpath(path)
        return self._unwritten[real] if real in self._unwritten else files.read(path)

    def _keep_trying(self, agent: str, target: Target) -> FileReport:
        for _ in range(_ATTEMPTS):
            try:
                return self._try(agent, target)
            except files.ChangedMeanwhileError:
                time.sleep(_PAUSE_S)
        raise UnusableFileError("another program keeps writing it")

    def _try(self, agent: str, target: Target) -> FileReport:
        known = self._receipt.record_of(target.path)
        record = FileRecord(path=target.path, format=target.format, lock=target.lock)
        if known:
            record = known.model_copy(deep=True)  # the receipt changes only once the file has
        real = os.path.realpath(target.path)
        before = self.read(target.path)
        if before is None:
            record.created = real
        document = formats.parse(before, target.format)
        editor = Editor(document, record, agent)
        editor.apply(target)
        after: bytes | None = formats.encode(document, before)
        if not document.text and record.created:
            after = _emptied(before, is_in_place=record.created == real, target=target)
        if after != before:
            self._write(target.path, before, after)
        self._receipt.keep(record)
        diff = "".join(_diff_lines(target.path, document, editor.edits))
        return FileReport(target.path, _action(before, after), editor.edits, diff, editor.notes)

    def _write(self, path: str, before: bytes | None, after: bytes | None) -> None:
        if os.path.exists(path):
            files.check_replaceable(path)
        if self._dry_run:
            self._unwritten[os.path.realpath(path)] = after
        else:
            self._receipt.note_folders(path)
            files.replace(path, before, after)


def _emptied(before: bytes | None, is_in_place: bool, target: Target) -> bytes | None:
    """Return what is left of a file that `install` created. One that was since moved and linked to must stay valid."""
    if is_in_place or before is None or target.format == "text":
        return None
    return b"{}\n" if target.format == "json" else b""


def _action(before: bytes | None, after: bytes | None) -> Action:
    if before == after:
        return "unchanged"
    if before is None:
        return "created"
    return "removed" if after is None else "changed"


def _diff_lines(path: str, document: Document, edits: list[Edit]) -> Iterator[str]:
    """Yield a diff of backtrail's entries alone. A line of the file, even one that gains a comma, may hold a secret."""
    if edits:
        yield f"--- {path}\n+++ {path}\n"
    last_keys = None
    for edit in edits:
        if edit.keys != last_keys:
            yield f"@@ {dotted(edit.keys) or 'the whole file'} @@\n"
        last_keys = edit.keys
        for sign, value in (("-", edit.before), ("+", edit.after)):
            if value is not None:
                yield from (f"{sign}{line}\n" for line in document.shown(edit.keys, value).splitlines())
