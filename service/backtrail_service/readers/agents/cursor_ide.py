"""Cursor's editor: composers and their bubbles, as rows of one very large key-value table."""

from collections.abc import Iterable
from itertools import accumulate
from typing import ClassVar

from backtrail_service.facts import Outcome, State
from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Condition, Database, among, checksum_of
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.cursor_turns import Turns, model_name
from backtrail_service.readers.shapes.editor_state import (
    CHAT_KEYS,
    WORKSPACE_STATES,
    StateReader,
    item,
    read_if_changed,
    starts_with,
)
from backtrail_service.readers.shapes.editors import app_places, uri_path, workspace_folder
from backtrail_service.readers.shapes.fingerprints import Extent, sessions_to_hash
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import DECLINED, FAILED, INTERRUPTED, SUCCEEDED, exit_outcome
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_count, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import NO_TIME, Label, Part, Piece, Usage
from backtrail_service.sources.model import Layout, Root

_COMPOSER = "composerData:"
_KINDS_OF_ROW = ("composerData", "composerConvHeaders", "bubbleId")
_WORKSPACE_COMPOSERS = "composer.composerData"
_USER_BUBBLE = 1
_BUBBLES_PER_QUERY = 50
_OUTPUT_LABEL = "output: "
_FINISHED = ("completed", "aborted")


def _rows_of(kind: str, composer: str = "?1") -> str:
    """Return SQL for a composer's rows of one kind. `composer` is an SQL expression for its id."""
    prefix = f"'{kind}:' || {composer} || ':'"
    return f"FROM cursorDiskKV WHERE {starts_with('key', prefix)}"


_OUTER_ID = f"substr(composer.key, {len(_COMPOSER) + 1})"
_CONTENT = f"sum({checksum_of('key', 'value')})"
_OUTLINE = f"""
    {_OUTER_ID} AS name, {checksum_of("value")} AS own,
    (SELECT {_CONTENT} {_rows_of("composerConvHeaders", _OUTER_ID)}) AS headers,
    (SELECT count(*) || ' ' || coalesce(sum(rowid), 0) || ' ' || coalesce(max(rowid), 0)
     {_rows_of("bubbleId", _OUTER_ID)}) AS extent"""


class CursorStateReader(StateReader):
    agent = "cursor"
    session_columns: ClassVar = {"ItemTable": ("key",), "cursorDiskKV": ("key",)}

    @classmethod
    def sessions_named_by(cls, table: str, value: str) -> Iterable[str] | None:
        if table == "ItemTable":
            return None if value in (*CHAT_KEYS, _WORKSPACE_COMPOSERS) else []
        kind, *parts = value.split(":")
        if kind not in _KINDS_OF_ROW:
            return []
        if kind == "composerData":
            return [":".join(parts)]
        return accumulate(parts[:-1], "{}:{}".format)  # an id may have colons of its own

    async def read(self, db: Database, log: Log) -> None:
        if await db.has("cursorDiskKV", "key", "value"):
            for name, fingerprint in (await _fingerprints(db, log.touched)).items():
                if not log.is_current(name, fingerprint):
                    with skip_if_odd(log):
                        await _read_composer(db, name, fingerprint, log)
        await super().read(db, log)
        for composer in await _workspace_composers(db, log):
            if as_rows(composer.get("conversation")):
                read_if_changed(as_name(composer.get("composerId")), composer, log, _read_inline)


async def _fingerprints(db: Database, only: set[str] | None) -> dict[str, str]:
    """Return the fingerprints of all composers, or `only` of some, in a few queries."""
    fingerprints: dict[str, str] = {}
    extents = []
    wanted = Condition(starts_with("key", f"'{_COMPOSER}'"), [])
    if only is not None:
        wanted = among("key", [_COMPOSER + name for name in only])
    async for row in db.paged(_OUTLINE, "cursorDiskKV AS composer", *wanted, key="key"):
        fingerprints[row["name"]] = f"{row['own']} {row['headers']} {row['extent']}"
        extents.append(Extent(row["name"], *map(int, row["extent"].split())))
    for batch in await sessions_to_hash(db, extents, has_budget=only is None):
        marks = ", ".join(["(?)"] * len(batch))
        hashed = await db.rows(
            f"""WITH chosen (name) AS (VALUES {marks})
                SELECT name, (SELECT {_CONTENT} {_rows_of("bubbleId", "name")}) AS content FROM chosen""",
            *batch,
        )
        for row in hashed:
            fingerprints[row["name"]] += f" {row['content']}"
    return fingerprints


async def _read_composer(db: Database, name: str, fingerprint: str, log: Log) -> None:
    (state,) = await db.rows(
        f"""SELECT (SELECT value FROM cursorDiskKV WHERE key = '{_COMPOSER}' || ?1) AS composer,
                   EXISTS (SELECT 1 {_rows_of("bubbleId")}) AS bubbles""",
        name,
    )
    if not state["composer"]:
        return
    composer = unwrap(state["composer"])
    is_broken = not isinstance(composer, dict)
    composer = as_row(composer)
    if not state["bubbles"] and not composer.get("conversation"):  # a draft
        if is_broken:
            log.invalid += 1
        return
    with log.transcript(name, fingerprint) as out:
        if is_broken:
            out.invalid += 1
        conversation = _Conversation(composer, out)
        inline = object_rows(composer.get("conversation"), out)
        for bubble in inline:
            conversation.add(bubble)
        inline_ids = {as_name(bubble.get("bubbleId")) for bubble in inline}
        keys = await _bubble_keys(db, name, composer, inline_ids, out)
        for start in range(0, len(keys), _BUBBLES_PER_QUERY):
            page = keys[start : start + _BUBBLES_PER_QUERY]
            marks = ", ".join("?" * len(page))
            rows = await db.rows(f"SELECT key, value FROM cursorDiskKV WHERE key IN ({marks})", *page)
            values = {row["key"]: row["value"] for row in rows}
            for key in page:
                conversation.add(unwrap(values.get(key)))
        conversation.finish()


async def _bubble_keys(db: Database, name: str, composer: Row, inline: set[str], out: Transcript) -> list[str]:
    """Return the keys of a composer's bubbles: in the order of its headers, then those that no header names.

    Newer builds keep the headers in rows apart. A header that names no bubble is counted as invalid.
    """
    chunks = await db.rows(f"SELECT value {_rows_of('composerConvHeaders')} ORDER BY key", name)
    lists = [composer.get("fullConversationHeadersOnly"), *(unwrap(chunk["value"]) for chunk in chunks)]
    listed = [as_name(header.get("bubbleId")) for headers in lists for header in as_rows(headers)]
    prefix = f"bubbleId:{name}:"
    stored = await db.rows(f"SELECT key, rowid AS written {_rows_of('bubbleId')}", name)
    stored.sort(key=lambda row: row["written"])
    stored_ids = [row["key"].removeprefix(prefix) for row in stored]
    missing = set(listed) - set(stored_ids) - inline
    out.invalid += len(missing)
    passed_over = missing | inline
    ordered = dict.fromkeys([*listed, *stored_ids])
    return [prefix + bubble for bubble in ordered if bubble not in passed_over]


def _read_inline(composer: Row, log: Log, out: Transcript) -> None:
    conversation = _Conversation(composer, out)
    for bubble in composer["conversation"]:
        conversation.add(bubble)
    conversation.finish()


class _Conversation:
    """Turns one composer's bubbles into messages."""

    def __init__(self, composer: Row, out: Transcript) -> None:
        _describe(composer, out)
        self._out = out
        self._turns = Turns(out)
        self._time = out.session.started
        self._model = out.session.model
        self._status = composer.get("status")
        self._count = 0
        # The oldest builds keep tool calls on the composer, by bubble id.
        self._oldest_tools: Row = {}
        for capability in as_rows(composer.get("capabilities")):
            self._oldest_tools |= as_row(unwrap(dig(capability, "data", "bubbleDataMap")))

    def add(self, bubble: object) -> None:
        if not isinstance(bubble, dict):
            self._out.invalid += 1
            return
        self._count += 1
        with skip_if_odd(self._out):
            self._add(bubble)

    def _add(self, bubble: Row) -> None:
        time = moment(bubble.get("createdAt") or _epoch(dig(bubble, "timingInfo", "clientStartTime")))
        if time == NO_TIME:
            time = guessed(self._time)
        self._time = time
        if named := dig(bubble, "modelInfo", "modelName"):
            self._model = model_name(named)
        text = as_text(bubble.get("text"))
        name = as_name(bubble.get("bubbleId"))
        if bubble.get("type") != _USER_BUBBLE:
            pieces = [Piece(Part.REASONING, as_text(dig(bubble, "thinking", "text"))), Piece(Part.MESSAGE, text)]
            tool = as_row(bubble.get("toolFormerData") or self._oldest_tools.get(name))
            self._turns.add_reply([*pieces, *_tool_pieces(tool)], time, model=self._model)
            if bubble.get("turnDurationMs"):
                self._turns.end_turn()
        elif text:
            self._turns.add_prompt([Piece(Part.MESSAGE, text)], time, is_typed=not bubble.get("isSimulatedMsg"))
        sent = as_count(dig(bubble, "tokenCount", "inputTokens"))
        received = as_count(dig(bubble, "tokenCount", "outputTokens"))
        self._out.spend(Usage(name or str(self._count), time, self._model, tokens_in=sent, tokens_out=received))

    def finish(self) -> None:
        if self._status in _FINISHED:
            # Chats that were answered in full are left `aborted` too.
            is_cut_short = self._status == "aborted" and not self._turns.is_answered
            self._turns.end_turn(State.INTERRUPTED if is_cut_short else None)


def _epoch(value: object) -> object:
    """Return the value if it is a date, else None. Some builds count from the window's opening."""
    return value if moment(value).instant else None


def _describe(composer: Row, out: Transcript) -> None:
    facts = out.session
    facts.native_id = facts.name
    facts.title = as_text(composer.get("name"))
    facts.cwd = uri_path(dig(composer, "workspaceIdentifier", "uri")) or facts.cwd
    facts.model = model_name(dig(composer, "modelConfig", "modelName"))
    facts.started = moment(composer.get("createdAt"))
    repositories = as_rows(composer.get("trackedGitRepos"))
    branches = as_rows(repositories[0].get("branches")) if repositories else []
    facts.branch = as_text(branches[-1].get("branchName") if branches else composer.get("createdOnBranch"))
    if parent := as_text(dig(composer, "subagentInfo", "parentComposerId")):
        facts.parent = parent
        facts.relation = "subagent"


def _tool_pieces(tool: Row) -> list[Piece]:
    name = first(tool, "name", "tool")
    call_id = tool.get("toolCallId")
    if name is None:
        return []
    parsed = unwrap(tool.get("params"))
    call = tool_call(name, unwrap(tool.get("rawArgs")) or parsed, call_id)
    if not call.files and (path := first(as_row(parsed), "relativeWorkspacePath", "targetFile")):
        named = tool_call(name, {"path": path})
        call.files = named.files
        call.edits = named.edits
    returned = unwrap(tool.get("result"))
    call.outcome = _outcome(tool, call, as_row(returned))
    outputs = [output for output in (returned, unwrap(tool.get("error"))) if output]
    if not outputs:
        return [call]
    result = tool_result(outputs, call_id, name, call.outcome)
    if call.command and result.text.startswith(_OUTPUT_LABEL):
        result.header = len(_OUTPUT_LABEL)
    return [call, result]


def _outcome(tool: Row, call: Piece, returned: Row) -> Outcome | None:
    """Return how a call ended. A command that failed can be `completed`, so only its exit code tells."""
    status = tool.get("status")
    if tool.get("userDecision") == "rejected" or returned.get("rejected") is True:
        return DECLINED
    if status == "cancelled":
        return INTERRUPTED
    if exited := exit_outcome(first(returned, "exitCodeV2", "exitCode")):
        return exited
    if status == "error":
        return FAILED
    return SUCCEEDED if status == "completed" and not call.command else None


async def _workspace_composers(db: Database, log: Log) -> list[Row]:
    listed = await item(db, log, _WORKSPACE_COMPOSERS)
    open_tabs = dig(listed, "selectedComposerIds")  # all that Cursor 3 keeps here
    tabs = [{"composerId": name} for name in open_tabs] if isinstance(open_tabs, list) else []
    return as_rows(dig(listed, "allComposers")) + tabs


class WorkspaceReader(DatabaseReader):
    """Labels composers with their workspace's folder, which older ones do not name themselves."""

    agent = "cursor"
    files = ("state.vscdb",)
    is_index = True

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("ItemTable", "key", "value")

    async def read(self, db: Database, log: Log) -> None:
        cwd = workspace_folder(log)
        for composer in await _workspace_composers(db, log):
            log.labels.append(Label(as_name(composer.get("composerId")), as_text(composer.get("name")), cwd=cwd))


AGENT = Agent(
    roots=(
        Root(
            "cursor-state",
            app_places(("Cursor",), "User/globalStorage/state.vscdb", "User/globalStorage/*/state.vscdb"),
            "sqlite",
            Layout(indexes=("../../workspaceStorage/*/state.vscdb",)),
            agent="cursor",
        ),
        Root(
            "cursor-workspaces",
            app_places(("Cursor",), "User/workspaceStorage"),
            "sqlite",
            WORKSPACE_STATES,
            agent="cursor",
        ),
    ),
    readers=(CursorStateReader, WorkspaceReader),
)
