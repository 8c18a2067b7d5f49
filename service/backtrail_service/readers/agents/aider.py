"""aider: one Markdown file in each project, to which every run appends itself.

Lines are told apart by a prefix that replies can contain too. aider ends its own with two spaces.
"""

import os
import re
from dataclasses import dataclass

from backtrail_service.facts import Edit
from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import project_folders
from backtrail_service.readers.shapes.actions import search_replace_edits
from backtrail_service.readers.shapes.outcomes import SUCCEEDED
from backtrail_service.readers.shapes.turn_ends import turn_end
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import as_amount, decode
from backtrail_service.records import Message, Part, Piece, SessionFacts, Usage
from backtrail_service.sources.model import Root

_DEFAULT_NAME = ".aider.chat.history.md"
_HEADER = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t]*$", re.MULTILINE)
_PROMPT = "#### "
_NOTICE = "> "
_LINE_END = "  "
_THINKING = re.compile(r"<(thinking-content-\w+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_MODEL = re.compile(r"^(?:Main model|Models?): (\S+) with ", re.MULTILINE)
_COST = re.compile(r"Cost: \$([\d.]+) (?:message|request)")
_USAGE_REPORT = re.compile(r"Tokens: .* sent|Cost: \$")
_EDITED_FILE = re.compile(r"^Applied edit to (.+)$", re.MULTILINE)
_FENCED_BLOCKS = re.compile(r"^(?P<path>\S.*)\n```\S*\n(?=<<<<<<< SEARCH$)", re.MULTILINE)
_ASKING_COMMAND = re.compile(r"/(?:ask|code|architect|context|help)\s+")


class HistoryReader(DocumentReader):
    agent = "aider"
    version = 2
    global_ids = False  # a run is named by its time alone

    @classmethod
    def claims(cls, log: Log) -> bool:
        name = os.path.basename(log.path)
        if log.source.agent == cls.agent or (".aider." in name and name.endswith((".md", ".markdown"))):
            return bool(_HEADER.search(log.text))
        opening = decode(log.head()).lstrip().replace("\r", "")
        return bool(_HEADER.match(opening))

    def read(self, log: Log) -> None:
        for started, text in _runs(log.text).items():
            blocks = _Splitter(text).blocks()
            if any(block.role in ("user", "assistant") for block in blocks):
                with log.transcript(started) as out:
                    _describe(started, log, out.session)
                    _add_run(blocks, out)


def _runs(history: str) -> dict[str, str]:
    """Return each run's text by the time in its header. What precedes the first header has an empty time."""
    before_first, *rest = _HEADER.split(history)
    runs = {"": before_first}
    for started, text in zip(rest[::2], rest[1::2], strict=True):
        runs[started] = runs.get(started, "") + text
    return runs


def _describe(started: str, log: Log, session: SessionFacts) -> None:
    session.started = moment(started.replace(" ", "T")) if started else log.modified
    session.cwd = log.folder if os.path.basename(log.path) == _DEFAULT_NAME else ""
    session.resume = ["aider", "--restore-chat-history"]
    if not session.cwd:
        session.resume += ["--chat-history-file", log.path]


@dataclass
class _Block:
    role: str
    lines: list[str]


class _Splitter:
    """Groups a run's lines by who wrote them."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        # An editor or a commit hook may have trimmed the two spaces, which leaves only the prefixes.
        self._is_trimmed = not any(
            line.startswith((_PROMPT, _NOTICE)) and line.endswith(_LINE_END) for line in self._lines
        )
        self._blocks = [_Block("system", [])]
        self._is_in_fence = False
        self._next_line_end = 0

    def blocks(self) -> list[_Block]:
        position = 0
        while position < len(self._lines):
            line = self._lines[position]
            end = position
            if self._is_prompt(line):
                follows_prompt = position > 0 and bool(self._lines[position - 1])
                prompt = line[len(_PROMPT) :].removesuffix(_LINE_END)
                self._extend("user", [prompt], may_join=follows_prompt)
            elif (notice_end := self._notice_end(position)) is not None:
                end = notice_end
                notice = "\n".join(self._lines[position : end + 1])
                self._notice(notice[len(_NOTICE) :].removesuffix(_LINE_END))
            elif line.strip() or self._is_in_reply:
                if line.startswith("```"):
                    self._is_in_fence = not self._is_in_fence
                self._extend("assistant", [line])
            position = end + 1
        return self._blocks

    @property
    def _is_in_reply(self) -> bool:
        return self._blocks[-1].role == "assistant"

    def _is_prompt(self, line: str) -> bool:
        if not self._is_trimmed:
            return line.startswith(_PROMPT) and line.endswith(_LINE_END)
        if not f"{line} ".startswith(_PROMPT) or self._is_in_fence:
            return False
        said_last = next((said for said in reversed(self._blocks[-1].lines) if said), "")
        return not (self._is_in_reply and said_last.endswith(":"))  # a heading that the reply has announced

    def _notice_end(self, start: int) -> int | None:
        """Return the last line of aider's own output, if some starts here. Only its first line has the prefix."""
        line = self._lines[start]
        if not f"{line} ".startswith(_NOTICE):
            return None
        if self._is_trimmed:
            return None if self._is_in_fence else start
        if line.endswith(_LINE_END):
            return start
        if self._is_in_reply:
            return None
        if self._next_line_end < start:  # remembered, so that no line is scanned twice
            ends = (n for n in range(start, len(self._lines)) if self._lines[n].endswith(_LINE_END))
            self._next_line_end = next(ends, len(self._lines))
        closing = self._lines[self._next_line_end] if self._next_line_end < len(self._lines) else _PROMPT
        if closing.startswith(_NOTICE) and not self._lines[start - 1]:
            return None  # a reply that opens with a quotation
        return start if closing.startswith(_PROMPT) else self._next_line_end

    def _notice(self, text: str) -> None:
        is_banner = len(self._blocks) == 1
        self._extend("system" if is_banner or _USAGE_REPORT.match(text) else "tool", [text])

    def _extend(self, role: str, lines: list[str], may_join: bool = True) -> None:
        if may_join and self._blocks[-1].role == role:
            self._blocks[-1].lines += lines
        else:
            self._blocks.append(_Block(role, lines))
        if role != "assistant":
            self._is_in_fence = False


def _add_run(blocks: list[_Block], out: Transcript) -> None:
    session = out.session
    asked = ""  # the question in the last prompt, if that was a command such as /ask
    turn = 0  # the position of the last prompt
    is_over = False
    reply = ""
    time = guessed(session.started)
    for position, block in enumerate(blocks):
        text = "\n".join(block.lines).strip("\n")
        if not text.strip():
            continue
        message = Message(str(position), block.role, time, [Piece(Part.MESSAGE, text)])
        if block.role == "user":
            if text in (asked, "<blank>"):  # a question put through a command is logged again without it
                asked = ""
                continue
            if is_over:
                out.add(turn_end(f"end {turn}", time))
            command = _ASKING_COMMAND.match(text)
            asked = text[command.end() :] if command else ""
            turn = position
            is_over = not asked and text.startswith(("/", "!"))  # such a command awaits no reply
            if not session.title and not is_over:
                session.title = asked or text
        elif block.role == "assistant":
            message.pieces = _reply_pieces(text)
            message.model = session.model
            reply = _THINKING.sub("", text)
            asked = ""
            is_over = True
        else:
            if models := _MODEL.findall(text):
                session.model = models[-1]
            files = tuple(dict.fromkeys(_EDITED_FILE.findall(text)))
            part = Part.TOOL_RESULT if block.role == "tool" else Part.INJECTED
            notice = Piece(part, text, files=files, edits=bool(files))
            if files:
                notice.changes = _applied_edits(reply, files)
                notice.outcome = SUCCEEDED
            message.pieces = [notice]
            message.counted = block.role == "tool"
            if block.role == "system":  # the token figures beside the cost are rounded estimates
                cost = sum(as_amount(amount) for amount in _COST.findall(text))
                out.spend(Usage(message.key, time, session.model, cost=cost))
        out.add(message)
    if is_over:  # apart from the reply, which notices of edits and commits follow
        out.add(turn_end(f"end {turn}", time))


def _applied_edits(reply: str, files: tuple[str, ...]) -> tuple[Edit, ...]:
    """Return a reply's SEARCH/REPLACE blocks for the files that aider says it edited."""
    _, *parts = _FENCED_BLOCKS.split(reply)
    edits: list[Edit] = []
    for path, blocks in zip(parts[::2], parts[1::2], strict=True):
        if path in files:
            edits += search_replace_edits(path, blocks)
    return tuple(edits)


def _reply_pieces(text: str) -> list[Piece]:
    thoughts = "\n".join(found[2].strip() for found in _THINKING.finditer(text))
    answer = _THINKING.sub("", text).strip("\n")
    pieces = [Piece(Part.REASONING, thoughts), Piece(Part.MESSAGE, answer)]
    return [piece for piece in pieces if piece.text]


AGENT = Agent(
    roots=(
        Root(
            "aider-history",
            ("./*.aider.*.md", "./*.aider.*.markdown", "$AIDER_CHAT_HISTORY_FILE"),
            "markdown",
            agent="aider",
            more_places=lambda caller: (f"{folder}/{_DEFAULT_NAME}" for folder in project_folders(caller)),
            in_projects=_DEFAULT_NAME,
        ),
    ),
    readers=(HistoryReader,),
)
