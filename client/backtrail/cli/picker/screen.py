"""The picker's screen: a query, the sessions that fit it, and a preview of the selected one."""

import asyncio
import gc
import sys
from collections.abc import Sequence
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Point
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import Dimension, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.output import create_output
from prompt_toolkit.widgets import HorizontalLine, TextArea
from rich.cells import set_cell_size

from backtrail.async_client import AsyncClient
from backtrail.cli.picker.choices import Choice, Finder
from backtrail.display import local_time
from backtrail.display.text import clean, counted
from backtrail.errors import BacktrailError
from backtrail.v1.common_pb2 import Session

_PAUSE_S = 0.1
"""The daemon is asked only once the keys have rested this long."""
_MOST_ROWS = 300
_MOVES = {"up": -1, "c-p": -1, "down": 1, "c-n": 1, "pageup": -10, "pagedown": 10}
_KEYS = "↑↓ select · Enter resume · Esc leave"


def pick(sessions: Sequence[Session], connection: dict[str, Any], filters: dict[str, Any]) -> Session | None:
    """Return the session that the user chooses, or None. It draws on stderr, so stdout may be a pipe."""

    async def run() -> Session | None:
        async with AsyncClient(**connection) as client:
            return await _Picker(Finder(client, sessions, filters)).run()

    gc.enable()  # the screen may stay open for long
    return asyncio.run(run())


class _Picker:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._choices = finder.by_row("")
        self._selected = 0
        self._digest = ""
        self._problem = ""
        self._search: asyncio.Task[None] | None = None
        self._preview: asyncio.Task[None] | None = None
        self._query = TextArea(prompt="Search: ", multiline=False, height=1, wrap_lines=False)
        self._query.buffer.on_text_changed += lambda _: self._start_search()
        self._app: Application[Session | None] = Application(
            self._layout(), key_bindings=self._key_bindings(), full_screen=True, output=create_output(sys.stderr)
        )

    async def run(self) -> Session | None:
        return await self._app.run_async(pre_run=lambda: self._select(0))

    def _layout(self) -> Layout:
        rows = FormattedTextControl(self._rows, get_cursor_position=lambda: Point(x=0, y=self._selected))
        parts = HSplit(
            [
                self._query,
                Window(FormattedTextControl(self._status), height=1, style="italic"),
                Window(rows, height=Dimension(weight=1, preferred=1)),
                HorizontalLine(),
                Window(FormattedTextControl(self._previewed), height=Dimension(weight=2, preferred=1), wrap_lines=True),
            ]
        )
        return Layout(parts, focused_element=self._query)

    def _key_bindings(self) -> KeyBindings:
        keys = KeyBindings()

        def move(event: KeyPressEvent) -> None:
            self._select(self._selected + _MOVES[event.key_sequence[0].key])

        def leave(event: KeyPressEvent) -> None:
            self._finish(None)

        async def accept(event: KeyPressEvent) -> None:
            if self._search and not self._choices:  # the keys were quicker than the search
                await asyncio.wait([self._search])
            if self._choices:
                self._finish(self._choices[self._selected].session)

        for key in _MOVES:
            keys.add(key)(move)
        for key in ("escape", "c-c", "c-d"):
            keys.add(key, eager=True)(leave)
        keys.add("enter")(accept)
        return keys

    def _finish(self, chosen: Session | None) -> None:
        if not self._app.is_done:
            self._app.exit(result=chosen)

    def _start_search(self) -> None:
        """Show at once the sessions whose rows fit, and then ask the daemon for those whose text does."""
        if self._search:
            self._search.cancel()
        query = self._query.text.strip()
        self._problem = ""
        self._choices = self._finder.by_row(query)
        self._select(0)
        self._search = self._app.create_background_task(self._add_text_matches(query)) if query else None

    async def _add_text_matches(self, query: str) -> None:
        await asyncio.sleep(_PAUSE_S)
        try:
            found = await self._finder.by_text(query)
        except BacktrailError as error:
            found = []
            self._problem = str(error)
        listed = {(choice.session.source, choice.session.session) for choice in self._choices}
        self._choices += [choice for choice in found if (choice.session.source, choice.session.session) not in listed]
        self._search = None
        if not listed:
            self._select(0)
        self._app.invalidate()

    def _select(self, row: int) -> None:
        shown = self._choices[:_MOST_ROWS]
        self._selected = max(min(row, len(shown) - 1), 0)
        self._digest = ""
        if self._preview:
            self._preview.cancel()
        if shown:
            self._preview = self._app.create_background_task(self._load_digest(shown[self._selected].session))

    async def _load_digest(self, session: Session) -> None:
        await asyncio.sleep(_PAUSE_S)
        try:
            self._digest = await self._finder.digest(session)
        except BacktrailError as error:
            self._digest = str(error)
        self._app.invalidate()

    def _status(self) -> str:
        count = counted(len(self._choices), "session")
        if len(self._choices) > _MOST_ROWS:
            count = f"the first {_MOST_ROWS} of {count}"
        if self._search:
            count += ", searching…"
        return clean(self._problem or f"{count} · {_KEYS}")

    def _rows(self) -> StyleAndTextTuples:
        lines: StyleAndTextTuples = []
        for row, choice in enumerate(self._choices[:_MOST_ROWS]):
            if row == self._selected:
                lines.append(("reverse", f"> {_row(choice)}\n"))
            else:
                lines.append(("", f"  {_row(choice)}\n"))
        return lines

    def _previewed(self) -> StyleAndTextTuples:
        lines: StyleAndTextTuples = []
        if self._choices and (snippet := self._choices[self._selected].snippet):
            lines.append(("ansiyellow", f"{clean(snippet)}\n"))
        for line in filter(None, self._digest.split("\n")):
            lines.append(("bold" if line.startswith("#") else "", f"{clean(line)}\n"))
        return lines


def _row(choice: Choice) -> str:
    session = choice.session
    day = local_time.day(session.started) if session.started else ""
    title = f"[archived] {session.title}" if session.archived else session.title
    columns = (_column(day, 10), _column(session.agent, 8), _column(session.project_name, 14), clean(title))
    return "  ".join(columns)


def _column(text: str, width: int) -> str:
    return set_cell_size(clean(text), width)
