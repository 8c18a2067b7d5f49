"""Editing JSON that may have comments and trailing commas.

Pygments finds those, and they are blanked out. The `json` module then reads the rest, at the same offsets.
"""

import json
import re
from typing import Any, NamedTuple

from pygments.lexers.data import JsonLexer
from pygments.token import Comment, Punctuation, Whitespace

from backtrail_service.wiring.document import MISSING, Container, Document
from backtrail_service.wiring.model import Keys, UnusableFileError

_SPACE = " \t\r\n"
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r'\n([ \t]+)"')
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """The offsets of an object's member, or of a list's item."""

    key: str | int
    start: int
    value_start: int
    end: int


class JsonDocument(Document):
    def __init__(self, text: str) -> None:
        self._load(text)

    @property
    def is_strict(self) -> bool:
        """Whether it is plain JSON, without comments and trailing commas."""
        return self._plain == self.text

    def add(self, keys: Keys, value: Any) -> list[Container]:
        containers = []
        if self.value is MISSING:
            self._load("{}" + self.newline + self.text)
            containers.append(Container(()))
        while self.get(keys[:-1]) is MISSING:
            value = [value] if isinstance(keys[-1], int) else {keys[-1]: value}
            keys = keys[:-1]
            containers.append(Container(keys))
        holder = self._find(keys[:-1])
        inside = self._inside(holder)
        if not inside.strip(_SPACE):
            containers.append(Container(keys[:-1], blank=inside))
            self._splice(holder.value_start + 1, holder.end - 1, self.newline + self._indent_at(holder.start))
        self._append(keys, value)
        return containers

    def replace(self, keys: Keys, value: Any) -> None:
        member = self._find(keys)
        is_spread = "\n" in self.text[member.value_start : member.end]
        written = self._spread(value, self._indent_at(member.start)) if is_spread else _on_one_line(value)
        self._splice(member.value_start, member.end, written)

    def remove(self, keys: Keys) -> None:
        opening = self._find(keys[:-1]).value_start
        member = self._find(keys)
        before = self.text[: member.start]
        after = self.text[member.end :]
        following = self._skip(self._uncommented, member.end)
        preceding = len(self._uncommented[: member.start].rstrip(_SPACE)) - 1
        if self._uncommented[following] == ",":
            after = self.text[member.end : following] + self.text[following + 1 :]
        elif self._uncommented[preceding] == ",":
            before = self.text[:preceding] + self.text[preceding + 1 : member.start]
        text_end = self._end_of_text_before(member.start)
        would_join_comment = _ends_in_line_comment(self.text[preceding + 1 : text_end]) and _first_line(after)
        if member.start == opening + 1:
            after = after.lstrip(" ")
        elif not would_join_comment:
            before = before.removesuffix(self.text[text_end : member.start])
        self._load(before + after)

    def shown(self, keys: Keys, value: Any) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False)

    def restore(self, container: Container) -> bool:
        value = self.get(container.keys)
        if not isinstance(value, dict | list):
            return True
        holder = self._find(container.keys)
        if self._inside(holder).strip(_SPACE):
            return False
        if container.blank is not None:
            self._load(self.text[: holder.value_start + 1] + container.blank + self.text[holder.end - 1 :])
        elif container.keys:
            self.remove(container.keys)
        else:
            self._load(self.text[: holder.start] + self.text[holder.end :].removeprefix(self.newline))
        return True

    def _append(self, keys: Keys, value: Any) -> None:
        """Write a member after all that its container holds, in the layout of its neighbours."""
        holder = self._find(keys[:-1])
        members = self._members(holder)
        closing = holder.end - 1
        last_end = members[-1].end if members else holder.value_start + 1
        first_start = members[0].start if members else closing
        label = "" if isinstance(keys[-1], int) else f"{_on_one_line(keys[-1])}: "
        if "\n" in self.text[holder.value_start : first_start] + self.text[last_end:closing]:
            indent = self._indent_at(members[-1].start) if members else self._indent_at(holder.start) + self._step
            written = self.newline + indent + label + self._spread(value, indent)
        else:
            written = f" {label}{_on_one_line(value)}"
        at = self._end_of_text_before(closing)
        between = self.text[last_end:at]
        if "," in self._uncommented[last_end:closing]:
            self._splice(at, at, f"{written},")
        elif members:
            self._splice(last_end, at, f",{between}{written}")
        else:
            self._splice(at, at, written)

    def _find(self, keys: Keys) -> _Member:
        start = self._skip(self._plain, 0)
        found = _Member("", start, start, len(self._plain.rstrip(_SPACE)))
        for key in keys:
            found = [member for member in self._members(found) if member.key == key][-1]  # the last of a name counts
        return found

    def _members(self, holder: _Member) -> list[_Member]:
        members: list[_Member] = []
        is_object = self._plain[holder.value_start] == "{"
        start = _after_gap(self._plain, holder.value_start + 1)
        while start < holder.end - 1:
            key: str | int = len(members)
            value_start = start
            if is_object:
                key, key_end = _DECODER.raw_decode(self._plain, start)
                value_start = _after_gap(self._plain, key_end)
            _, end = _DECODER.raw_decode(self._plain, value_start)
            members.append(_Member(key, start, value_start, end))
            start = _after_gap(self._plain, end)
        return members

    def _inside(self, holder: _Member) -> str:
        return self.text[holder.value_start + 1 : holder.end - 1]

    def _end_of_text_before(self, offset: int) -> int:
        return len(self.text[:offset].rstrip(_SPACE))

    @staticmethod
    def _skip(text: str, offset: int) -> int:
        """Return the first offset from this one on that holds no white space."""
        return len(text) - len(text[offset:].lstrip(_SPACE))

    def _indent_at(self, offset: int) -> str:
        found = _INDENT.match(self.text, self.text.rfind("\n", 0, offset) + 1)
        return found[0] if found else ""

    @property
    def _step(self) -> str:
        """One level of this file's indentation."""
        found = _FIRST_INDENT.search(self._plain)
        return found[1] if found else "  "

    def _spread(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", self.newline + indent)

    def _splice(self, start: int, end: int, written: str) -> None:
        self._load(self.text[:start] + written + self.text[end:])

    def _load(self, text: str) -> None:
        self.text = text
        self._uncommented = text
        self._plain = text
        try:
            try:
                self.value = json.loads(text)  # Claude Code's file can have megabytes, which the lexer is slow on
            except json.JSONDecodeError:
                self._uncommented, self._plain = _blanked(text)
                self.value = json.loads(self._plain) if self._plain.strip(_SPACE) else MISSING
        except json.JSONDecodeError as error:
            raise UnusableFileError(f"it is not valid JSON at line {error.lineno}, column {error.colno}") from None
        except (RecursionError, ValueError):
            raise UnusableFileError("it is nested too deeply, or has too long a number") from None


def _blanked(text: str) -> tuple[str, str]:
    """Return the text with spaces for its comments, and that with spaces for its trailing commas too."""
    pieces = []
    trailing_commas = []
    last_mark = ""
    comma = None  # the offset of the last token, if that is a comma after a value
    for start, kind, piece in JsonLexer().get_tokens_unprocessed(text):  # type: ignore[no-untyped-call]
        pieces.append(re.sub(r"[^\r\n]", " ", piece) if kind in Comment else piece)
        if kind in Punctuation:
            for offset, mark in enumerate(piece, start):
                if mark in "]}" and comma is not None:
                    trailing_commas.append(comma)
                comma = offset if mark == "," and last_mark not in ("[", "{", ",") else None
                last_mark = mark
        elif kind not in Comment and kind not in Whitespace:
            last_mark = ""
            comma = None
    uncommented = "".join(pieces)
    characters = list(uncommented)
    for offset in trailing_commas:
        characters[offset] = " "
    return uncommented, "".join(characters)


def _ends_in_line_comment(text: str) -> bool:
    uncommented, _ = _blanked(f"{text}0")
    return not uncommented.endswith("0")


def _first_line(text: str) -> str:
    return text.partition("\n")[0].strip()


def _after_gap(text: str, offset: int) -> int:
    gap = _GAP.match(text, offset)
    return gap.end() if gap else offset


def _on_one_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
