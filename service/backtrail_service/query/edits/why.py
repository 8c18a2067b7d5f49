"""Which session wrote each line of a file."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.query.edits.alignment import split_lines
from backtrail_service.query.edits.blame import Claim, blame
from backtrail_service.query.edits.citing import Citation, cite
from backtrail_service.query.edits.history import Change, Historian, History
from backtrail_service.redaction.masking import Masker, replaced
from backtrail_service.sources.git import GitError, Version

_MOST_CHANGES = 5_000
_MOST_WORK = 2_000_000_000
"""Changes times the file's characters, since each change is looked for in the whole text."""
_LONGEST_LINE = 1_000


class LineQuestion(NamedTuple):
    path: str
    text: str
    first: int = 0
    last: int = 0
    """Lines count from 1, and 0 leaves that end open."""
    outside_secrets: bool = False
    """Give no author to a line with a secret, so that a guess at one is never confirmed."""


class Line(NamedTuple):
    number: int
    text: str
    citation: Citation | None
    is_uncertain: bool


class Authorship(NamedTuple):
    lines: list[Line]
    total_lines: int
    notes: list[str]


async def authors_of_lines(historian: Historian, question: LineQuestion) -> Authorship:
    lines = split_lines(question.text)
    wanted = _wanted(question, len(lines))
    history = await historian.history(question.path)
    changes = within_budget(history, question.text)
    versions = await _versions_before(changes, history, historian)
    claims = await asyncio.to_thread(blame, question.text, changes, versions)
    shown = split_lines(await asyncio.to_thread(masked_line_for_line, question.text, historian.view.masker_of_given))

    withheld = {index for index in wanted if question.outside_secrets and shown[index] != lines[index]}
    if withheld:
        history.notes.append("lines that hold a secret are given no author")
    written: dict[int, Claim] = {}
    for index in wanted:
        claim = claims[index]
        if claim and index not in withheld:
            written[index] = claim
    calls = {claim.change.call.id: claim.change.call for claim in written.values() if claim.change}
    citations = await cite(historian, calls.values())

    def line_at(index: int) -> Line:
        text = shown[index] if len(shown[index]) <= _LONGEST_LINE else f"{shown[index][:_LONGEST_LINE]}…"
        claim = written.get(index)
        if claim is None or claim.change is None:
            return Line(index + 1, text, citation=None, is_uncertain=False)
        is_uncertain = claim.is_guess or not claim.change.is_confirmed
        return Line(index + 1, text, citations.get(claim.change.call.id), is_uncertain)

    if history.opaque:
        last = max(history.opaque, key=lambda call: call.time.instant)
        history.notes.append(f"lines may come from calls whose changes are not spelled out, such as {last.pointer}")
    return Authorship(list(map(line_at, wanted)), len(lines), history.notes)


def within_budget(history: History, text: str) -> list[Change]:
    """Return the latest changes, as many as can be followed in a few seconds, and note if that is not all."""
    most = min(_MOST_CHANGES, _MOST_WORK // max(len(text), 1))
    if len(history.changes) > most:
        history.notes.append(f"only the last {most:,} of {len(history.changes):,} edits were followed")
    return history.changes[-most:]


def _wanted(question: LineQuestion, total: int) -> range:
    if question.last and question.last < question.first:
        raise InvalidArgumentError(f"the lines {question.first}-{question.last} end before they begin", "BAD_LINES")
    if question.first > total:
        raise InvalidArgumentError(f"there is no line {question.first}: the file has {total}", "BAD_LINES")
    return range(max(question.first - 1, 0), min(question.last or total, total))


async def _versions_before(changes: Sequence[Change], history: History, historian: Historian) -> dict[int, Version]:
    """Return, by each change's instant, the file as the last commit before it had it."""
    repository = historian.workspace.repository
    if repository is None:
        return {}
    before = {}
    for change in changes:
        if revision := next((each for each in history.revisions if each.instant < change.instant), None):
            before[change.instant] = revision
    newest_first = list(dict.fromkeys(reversed(before.values())))
    try:
        versions = {each.commit: each for each in await asyncio.to_thread(repository.versions, newest_first)}
    except GitError as error:
        history.notes.append(f"the file's commits were not read: {error}")
        return {}
    return {instant: versions[each.commit] for instant, each in before.items() if each.commit in versions}


def masked_line_for_line(text: str, masker: Masker) -> str:
    """Mask the text as a whole, since a secret such as a private key spans lines, but keep its lines' numbers."""
    content = text.encode()
    spans = [
        span._replace(replacement=span.replacement + b"\n***" * content.count(b"\n", span.start, span.end))
        for span in masker.spans(content)
    ]
    return replaced(content, spans).decode(errors="replace")
