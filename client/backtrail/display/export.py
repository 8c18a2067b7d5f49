"""A session as a Markdown or HTML document. In both, a log's text can only ever be text."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from backtrail.display.local_time import minute
from backtrail.display.messages import Message, facts_of
from backtrail.display.text import clean, preview
from backtrail.outcomes import mishap, own_output

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record, Session

_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>&#|~!$]")
_PREVIEW_CHARACTERS = 90
_STYLE = """
:root { color-scheme: light dark; --faint: #8881; --line: #8885; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; margin-bottom: .2rem; }
h2 { font-size: .9rem; margin: 0 0 .3rem; }
h1, p, pre { overflow-wrap: anywhere; }
article { border-left: 3px solid var(--line); margin: 1rem 0; padding: .4rem .9rem; }
article.user { border-color: #2e9e5b; background: var(--faint); }
article.assistant { border-color: #3b7ddd; }
p, pre { white-space: pre-wrap; margin: .3rem 0; }
pre { font-size: .85rem; background: var(--faint); padding: .6rem; border-radius: 4px; }
summary { cursor: pointer; font-size: .85rem; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
small { font-weight: normal; opacity: .7; }
"""


def as_markdown(session: Session, messages: Iterable[Message]) -> Iterator[str]:
    yield f"# {_inline(session.title or session.session)}\n\n{_inline(_about(session))}\n"
    for message in messages:
        yield f"\n## {_inline(message.head.role)} · {_inline(_when(message))}\n"
        for record in message.records:
            text = clean(record.text, multiline=True)
            fence = _fence_for(text)
            label = "" if record.part == "message" else f"\n*{_inline(_label(record))}*\n"
            yield f"{label}\n{fence}text\n{text}\n{fence}\n"


def as_html(session: Session, messages: Iterable[Message]) -> Iterator[str]:
    title = _escaped(session.title or session.session)
    yield (
        '<!doctype html>\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n<h1>{title}</h1>\n<small>{_escaped(_about(session))}</small>\n"
    )
    for message in messages:
        role = message.head.role
        css_class = role if role in ("user", "assistant") else "other"
        yield f'<article class="{css_class}">\n'
        yield f"<h2>{_escaped(role)} <small>{_escaped(_when(message))}</small></h2>\n"
        for record in message.records:
            if record.part == "message":
                yield f'<p dir="auto">{_escaped(record.text)}</p>\n'
            else:
                start = preview(own_output(record), _PREVIEW_CHARACTERS)
                yield f"<details><summary>{_escaped(_label(record))} <small>{_escaped(start)}</small></summary>"
                yield f"<pre>\n{_escaped(record.text)}</pre></details>\n"
        yield "</article>\n"


EXPORTS = {"md": as_markdown, "html": as_html}


def _fence_for(text: str) -> str:
    """Return a code fence that is longer than any run of backticks in the text."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(3, longest_run + 1)


def _about(session: Session) -> str:
    return " · ".join((session.agent or session.source, session.session, *facts_of(session)))


def _when(message: Message) -> str:
    when = minute(message.head.time, with_zone=True) or "undated"
    return f"{when} · inherited" if message.head.inherited else when


def _label(record: Record) -> str:
    label = f"{record.part.replace('_', ' ')} {record.meta.get('tool', '')}".strip()
    return f"{label} ({mishap(record)})" if mishap(record) else label


def _inline(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", clean(text))


def _escaped(text: str) -> str:
    return html.escape(clean(text, multiline=True))
