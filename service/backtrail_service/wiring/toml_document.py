"""Editing TOML.

tomlkit keeps comments, but moves blank lines and commas when a table comes or goes. So an entry goes in and out as one
piece of text, and tomlkit confirms that the result means what it should. It makes the other edits itself.
"""

import json
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError, TOMLKitError
from tomlkit.items import InlineTable

from backtrail_service.wiring.document import MISSING, Container, Document
from backtrail_service.wiring.model import Keys, UnusableFileError, dotted


class TomlDocument(Document):
    def __init__(self, text: str) -> None:
        self._load(text)

    def add(self, keys: Keys, value: Any) -> list[Container]:
        self._edit(keys, value, self._with_entry(keys, value))
        return []

    def replace(self, keys: Keys, value: Any) -> None:
        pieces = zip(self._pieces(keys, self.get(keys)), self._pieces(keys, value), strict=True)
        self._edit(keys, value, (self.text.replace(old, new, 1) for old, new in pieces if old in self.text))

    def remove(self, keys: Keys) -> None:
        pieces = self._pieces(keys, self.get(keys))
        self._edit(keys, MISSING, (self.text.replace(piece, "", 1) for piece in pieces if piece in self.text))

    def shown(self, keys: Keys, value: Any) -> str:
        for key in reversed(keys):
            value = {key: value}
        return tomlkit.dumps(value).strip("\n")

    def _pieces(self, keys: Keys, value: Any) -> list[str]:
        """Return each text that `add` may write for an entry."""
        table = self.shown(keys, value).replace("\n", self.newline)
        pair = _inline_pair(keys, value)
        return [self.newline * 2 + table, table + self.newline, f" {pair},", pair]

    def _with_entry(self, keys: Keys, value: Any) -> Iterator[str]:
        """Yield texts that may hold the new entry in the right place."""
        later_table, only_table, first_pair, only_pair = self._pieces(keys, value)
        holder = tomlkit.parse(self.text).get(keys[0])
        if isinstance(holder, InlineTable):
            for found in re.finditer(re.escape(holder.as_string()), self.text):
                at = found.start() + 1
                yield self.text[:at] + (first_pair if holder else only_pair) + self.text[at:]
        elif self.text.strip():
            end = len(self.text.rstrip("\r\n"))
            yield self.text[:end] + later_table + self.text[end:]
        else:
            yield only_table + self.text

    def _edit(self, keys: Keys, value: Any, texts: Iterable[str]) -> None:
        """Take the first text that differs from this one in just that value, or else let tomlkit write one."""
        expected = deepcopy(self.value)
        _set(expected, keys, value)
        if not self._take_first(texts, expected):
            edited = tomlkit.parse(self.text)
            _set(edited, keys, value)
            if not self._take_first([edited.as_string()], expected):
                raise UnusableFileError(f"{dotted(keys)} cannot be edited without changing other settings")

    def _take_first(self, texts: Iterable[str], expected: dict[str, Any]) -> bool:
        for text in texts:
            try:
                meaning = _meaning(tomlkit.parse(text).unwrap())
            except TOMLKitError:
                continue
            if meaning == _meaning(expected):
                self._load(text)
                return True
        return False

    def _load(self, text: str) -> None:
        self.text = text
        try:
            self.value = tomlkit.parse(text).unwrap()
        except ParseError as error:
            raise UnusableFileError(f"it is not valid TOML at line {error.line}, column {error.col + 1}") from None
        except (TOMLKitError, RecursionError):
            raise UnusableFileError("it is not valid TOML") from None


def _inline_pair(keys: Keys, value: Any) -> str:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        value = table
    return f"{keys[-1]} = {tomlkit.item(value).as_string()}"


def _set(table: Any, keys: Keys, value: Any) -> None:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    if value is MISSING:
        del table[keys[-1]]
    else:
        table[keys[-1]] = value


def _meaning(settings: dict[str, Any]) -> str:
    """Return settings in a form that compares, NaN included. A table goes with its last sub-table, so none is empty."""
    filled = {key: value for key, value in settings.items() if value != {}}
    return json.dumps(filled, sort_keys=True, default=str)
