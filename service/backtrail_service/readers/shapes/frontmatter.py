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
        """Return the first of these fields that holds a string that is not empty."""
        for key in keys:
            value = self.fields.get(key)
            if value and isinstance(value, str):
                return value
        return ""

    @property
    def heading(self) -> str:
        found = _HEADING.search(self.body)
        return found[1].strip() if found else ""


def parse_markdown(text: str) -> Markdown:
    """Split a page into its frontmatter and its body. Each field is parsed alone, so a bad one costs no other."""
    found = _FRONTMATTER.match(text)
    entries = _ENTRY.findall(found[1]) if found else []
    if found is None or (found[1].strip() and not entries):  # two rules around prose are no frontmatter
        return Markdown(fields={}, body=text.strip(), has_frontmatter=False)
    fields = {key.strip().strip("\"'").lower(): _value(written) for key, written in entries}
    return Markdown(fields=fields, body=text[found.end() :].strip(), has_frontmatter=True)


def _value(written: str) -> Any:
    # Bare values are taken whole: YAML would refuse one with ": " in it, and cut one at " #".
    is_bare = written.lstrip(" \t")[:1] not in "\"'[{|>\n"
    if not is_bare and len(written) <= _LONGEST_YAML_VALUE:
        try:
            return yaml.load(f"value: {written.lstrip(' ')}", yaml.BaseLoader)["value"]
        except (yaml.YAMLError, RecursionError):
            pass
    return " ".join(line.strip() for line in written.splitlines()).strip()
