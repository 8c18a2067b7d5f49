"""Markdown, as agents write it."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from backtrail.web.text.code import coloured
from backtrail.web.text.plain import plain

_LINKED_SCHEMES = ("http://", "https://", "mailto:")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 (the library's name)
        """Leave any other link as the text that it was. A relative one would lead to our own pages."""
        return url.lower().startswith(_LINKED_SCHEMES)


def markdown(text: str) -> Markup:
    return Markup(_PARSER.render(plain(text)))


def _fence(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    language, *_options = tokens[index].info.split() or [""]
    return Markup('<pre class="code"><code>{}</code></pre>').format(coloured(tokens[index].content, language))


def _heading(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    """A message's headings stay out of the page's own outline."""
    token = tokens[index]
    return f'<p class="title {token.tag}">' if token.nesting == 1 else "</p>"


def _cell(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    """The library aligns by an inline style, which the pages' policy forbids."""
    token = tokens[index]
    alignment = str(token.attrs.get("style", "")).removeprefix("text-align:")
    return f'<{token.tag} class="{alignment}">'


def _link(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    return Markup('<a href="{0}" title="{0}" rel="noreferrer" target="_blank">').format(tokens[index].attrs["href"])


_PARSER = _Parser("js-default", {"html": False, "breaks": True}).disable("image")
_PARSER.add_render_rule("fence", _fence)
_PARSER.add_render_rule("heading_open", _heading)
_PARSER.add_render_rule("heading_close", _heading)
_PARSER.add_render_rule("th_open", _cell)
_PARSER.add_render_rule("td_open", _cell)
_PARSER.add_render_rule("link_open", _link)
