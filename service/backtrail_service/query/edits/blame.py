"""Telling which edit wrote each line of a text.

Where a file's whole text is known at some time, from a write or a commit, the edits after it are replayed on that,
which is exact. Other edits are undone on the present text, newest first. Either way a line is only given to an
edit if it still reads as that edit left it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from backtrail_service.facts import Edit, EditKind
from backtrail_service.query.edits.alignment import align, landmarks, place, split_lines
from backtrail_service.query.edits.document import Document, normalised
from backtrail_service.query.edits.history import Change
from backtrail_service.query.edits.hunks import (
    WHOLE_WRITES,
    Hunk,
    Splice,
    fit,
    fit_hunks,
    hunks_of,
    occurrences,
    written_text,
)
from backtrail_service.sources.git import Version

_MANY_LINES = 2_000


class Claim(NamedTuple):
    """Where a line came from."""

    change: Change | None
    """None for a line that was first seen in a commit."""
    instant: int
    is_first_sight: bool = False
    """What the file held before is not known, so an earlier edit may have written the line."""
    is_guess: bool = False


@dataclass
class _Replay:
    """Changes that were applied one after another to a known text."""

    document: Document[Claim]
    removed: dict[str, Claim] = field(default_factory=dict)
    """Kept because a person may bring a line back, as `git checkout` does."""

    def take(self, text: str, claim: Claim) -> None:
        self.removed.update(self.document.rewrite(normalised(text), claim))

    def apply(self, splices: Sequence[Splice], claim: Claim) -> None:
        self.removed.update(self.document.apply(splices, claim))


def blame(text: str, changes: Sequence[Change], versions: Mapping[int, Version]) -> list[Claim | None]:
    """Return the claim on each line, if any.

    `changes` are in order of time. `versions` holds, by a change's instant, the last commit of the file before it.
    """
    stages: list[_Replay | Change] = []
    # Each checkout has a file of its own. That of the caller comes last, and so has the first word.
    by_checkout = sorted(_since_last_deletion(changes), key=lambda change: (not change.checkout, change.checkout))
    for _, own in groupby(by_checkout, key=lambda change: change.checkout):
        stages += _stages(own, versions)
    present = _Present(normalised(text))
    for stage in reversed(stages):
        if isinstance(stage, _Replay):
            present.compare(stage)
        else:
            present.undo(stage)
    return present.claims


def _since_last_deletion(changes: Sequence[Change]) -> Sequence[Change]:
    """Leave out what came before the file was deleted and made anew. To do both in one call is only to rewrite it."""
    start = 0
    deletion = None
    for index, change in enumerate(changes):
        if change.checkout:
            continue
        if deletion and change.edit.kind in WHOLE_WRITES and change.call.id != deletion.call.id:
            start = index
        deletion = change if change.edit.kind == EditKind.DELETE else None
    return [change for change in changes[start:] if change.edit.kind != EditKind.DELETE]


def _stages(changes: Iterable[Change], versions: Mapping[int, Version]) -> list[_Replay | Change]:
    """Return replays, and between them the changes that no known text was there for."""
    stages: list[_Replay | Change] = []
    replay = None
    last_instant = 0
    for change in changes:
        version = versions.get(change.instant)
        is_write = change.edit.kind in WHOLE_WRITES
        is_new_commit = version is not None and version.instant > last_instant
        last_instant = change.instant
        if not change.is_confirmed:  # if it failed, the text that it leaves would mislead those after it
            replay = None
        is_known = replay is not None
        if version and (is_new_commit or (is_write and not is_known)):
            replay = replay or _begin(stages)
            replay.take(version.text, Claim(None, change.instant, is_first_sight=True))

        claim = Claim(change, change.instant, is_first_sight=is_write and not is_known)
        if is_write:
            replay = replay or _begin(stages)
            replay.take(written_text(change.edit), claim)
        elif replay and (splices := fit(replay.document.text, _with_line_feeds(change.edit))):
            replay.apply(splices, claim)
        else:
            replay = None
            stages.append(change)
    return stages


def _begin(stages: list[_Replay | Change]) -> _Replay:
    replay = _Replay(Document("", []))
    stages.append(replay)
    return replay


def _with_line_feeds(edit: Edit) -> Edit:
    return edit._replace(old=edit.old.replace("\r\n", "\n"), new=edit.new.replace("\r\n", "\n"))


class _Present:
    """The text that is asked about. It hears of changes newest first."""

    def __init__(self, text: str) -> None:
        self._lines = split_lines(text)
        self._landmarks = landmarks(self._lines)
        # The text before the changes undone so far. A mark is the index that a line has in the present.
        self._past: Document[int | None] = Document(text, list(range(len(self._lines))))
        self.claims: list[Claim | None] = [None] * len(self._lines)

    def compare(self, replay: _Replay) -> None:
        lines = split_lines(replay.document.text)
        # To align takes time for every present line, too much for each of many small replays.
        is_small = len(self._lines) > max(_MANY_LINES, 4 * len(lines))
        pairs = place(lines, self._lines, self._landmarks) if is_small else align(lines, self._lines)
        for index, replayed in pairs.items():
            self._claim(index, replay.document.marks[replayed])
        for line, claim in replay.removed.items():
            index_now = self._landmarks.get(line)
            if index_now is not None and index_now not in pairs:
                self._claim(index_now, claim)

    def undo(self, change: Change) -> None:
        claim = Claim(change, change.instant)
        edit = _with_line_feeds(change.edit)
        if edit.kind == EditKind.PATCH:
            for hunk in reversed(hunks_of(edit.new)):
                self._undo_hunk(hunk, claim)
        else:
            self._undo_replacement(edit, claim)

    def _undo_replacement(self, edit: Edit, claim: Claim) -> None:
        text = self._past.text
        starts = occurrences(text, edit.new)
        # Where the old text still stands, the new one is likely to be there by chance.
        is_reverted = text.count(edit.old) > len(starts) * edit.new.count(edit.old)
        if starts and not is_reverted and (len(starts) == 1 or edit.everywhere):
            splices = [Splice(start, start + len(edit.new), edit.old) for start in starts]
            # Some of several occurrences may have been there before.
            self._rewind(splices, claim._replace(is_guess=len(starts) > 1))
        elif not is_reverted or edit.old in edit.new or "\n" in edit.new:
            new = split_lines(edit.new)
            kept = align(split_lines(edit.old), new)
            self._claim_remains(new, set(range(len(new))) - kept.keys(), claim)

    def _undo_hunk(self, hunk: Hunk, claim: Claim) -> None:
        text = self._past.text
        places = f"\n{text}".count("\n" + "\n".join(hunk.new) + "\n") if hunk.new else 0
        is_placed = places == 1 or (places > 1 and any(heading in text for heading in hunk.headings))
        splices = fit_hunks(text, [hunk.inverse()]) if is_placed else None
        if splices:
            self._rewind(splices, claim)
        else:
            self._claim_remains(hunk.new, set(_added(hunk)), claim)

    def _rewind(self, splices: Sequence[Splice], claim: Claim) -> None:
        for _, index in self._past.apply(splices, None):
            if index is not None:
                self._claim(index, claim)

    def _claim_remains(self, lines: Sequence[str], added: set[int], claim: Claim) -> None:
        """Claim what is left of the lines that an edit added, after some of its text was changed or moved."""
        for index, written in place(lines, self._lines, self._landmarks).items():
            if written in added:
                self._claim(index, claim)

    def _claim(self, index: int, claim: Claim) -> None:
        held = self.claims[index]
        if held is None or (held.is_first_sight and claim.instant <= held.instant):
            self.claims[index] = claim


def _added(hunk: Hunk) -> Iterator[int]:
    """Yield the indexes, among a hunk's new lines, of those that it adds."""
    removed = {line.text for line in hunk.lines if line.sign == "-"}
    remaining = (line for line in hunk.lines if line.sign != "-")
    return (index for index, line in enumerate(remaining) if line.sign == "+" and line.text not in removed)
