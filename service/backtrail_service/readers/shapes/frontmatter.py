"""Markdown with or without frontmatter, as people and agents really write it."""

import re
from typing import Any, NamedTuple

import yaml

_FRONTMATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^([^\s:#-][^:\n]*):(.*(?:\n(?:[ \t-].*|$))*)", re.MULTILINE)
_HEADING = re.compile(r"^# +(\S.*)", re.MULTILINE)
_LONGEST_YAML_VALUE = 64_000


class Markdown(NamedTuple):
    fields: dict[str, Any]
    """By lower-cased key. Every scalar is a string."""
    body: str
    has_frontmatter: bool

    def field(self, *keys: str) -> str:
        """The first of these fields that is a string."""
        return next((value for key in keys if (value := self.fields.get(key)) and isinstance(value, str)), "")

    @property
    def heading(self) -> str:
        found = _HEADING.search(self.body)
        return found[1].strip() if found else ""


def parse_markdown(text: str) -> Markdown:
    found = _FRONTMATTER.match(text)
    entries = _ENTRY.findall(found[1]) if found else []
    if found is None or (found[1].strip() and not entries):  # two rules around prose are no frontmatter
        return Markdown({}, text.strip(), False)
    fields = {key.strip().strip("\"'").lower(): _value(written) for key, written in entries}
    return Markdown(fields, text[found.end() :].strip(), True)


def _value(written: str) -> Any:
    # Bare values are taken whole: YAML would refuse one with ": " in it, and cut one at " #".
    if written.lstrip(" \t")[:1] in "\"'[{|>\n" and len(written) <= _LONGEST_YAML_VALUE:
        try:
            return yaml.load(f"value: {written.lstrip(' ')}", yaml.BaseLoader)["value"]
        except (yaml.YAMLError, RecursionError):
            pass
    return " ".join(line.strip() for line in written.splitlines()).strip()
