"""Syntax colours. `static/code.css` styles Pygments' classes."""

from functools import lru_cache

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.util import ClassNotFound

from backtrail.web.text.plain import plain

_LONGEST_COLOURED = 100_000
_LONGEST_COLOURED_LINE = 1000
"""Some lexers take time with the square of a line's length."""
_FORMATTER = HtmlFormatter(nowrap=True)


def coloured(code: str, language: str) -> Markup:
    """Return code as HTML. That of an unknown language has no colours."""
    return Markup("\n").join(_lines(code.removesuffix("\n"), _lexer_named(language.lower())))


def coloured_lines(lines: list[str], path: str) -> list[Markup]:
    """Return each of a file's lines as HTML, in the language that its name suggests."""
    file_name = path.replace("\\", "/").rpartition("/")[2]
    return _lines("\n".join(lines), _lexer_for(file_name)) if lines else []


def _lines(code: str, lexer: Lexer | None) -> list[Markup]:
    code = plain(code)
    lines = code.split("\n")
    if lexer is None or len(code) > _LONGEST_COLOURED or max(map(len, lines)) > _LONGEST_COLOURED_LINE:
        return list(map(escape, lines))
    # The formatter escapes the text, and closes its tags at the end of each line.
    return list(map(Markup, highlight(f"{code}\n", lexer, _FORMATTER).split("\n")[: len(lines)]))


@lru_cache(256)
def _lexer_named(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        return None


@lru_cache(1024)
def _lexer_for(file_name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(file_name)
    return kind(stripnl=False) if kind else None
