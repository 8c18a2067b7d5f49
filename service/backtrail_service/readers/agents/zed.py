"""Zed: one database, in which each thread is a JSON document that is replaced on every save."""

from pathlib import PureWindowsPath
from typing import ClassVar

from backtrail_service.facts import Outcome
from backtrail_service.readers.base import Agent, DatabaseReader
from backtrail_service.readers.database import Database, among, quoted
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.blocks import content_pieces, join_text
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.digests import digest
from backtrail_service.readers.shapes.odd_rows import object_rows, skip_if_odd
from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    EXIT_CODE,
    FAILED,
    INTERRUPTED,
    OUTPUT,
    SUCCEEDED,
    judge,
    opening,
)
from backtrail_service.readers.shapes.packed_cells import packed_object
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.shapes.turn_ends import is_final_answer
from backtrail_service.readers.times import guessed, moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, SessionFacts
from backtrail_service.sources.model import Root

_KNOWN_VERSIONS = (None, "0.1.0", "0.2.0", "0.3.0")
_RESUME_MARK = "Resume"  # stands among the messages where the user let the agent go on
_ERRORS = (
    opening("Permission to run tool denied by user", DECLINED),
    opening("Tool canceled by user", INTERRUPTED),
)
# A command that fails is no error. Only these words tell it from one that passed.
_COMMAND_ENDS = (
    opening(rf'Command "[\s\S]{{0,20000}}?" failed with exit code {EXIT_CODE}\.\s*(?:```\n)?{OUTPUT}'),
    opening(r"Command executed successfully\.", Outcome.of_exit(0)),
    opening("The user stopped this command", INTERRUPTED),
    opening(f"```\n{OUTPUT}", Outcome.of_exit(0)),
)
_COUNTERS = Counters("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ZedReader(DatabaseReader):
    agent = "zed"
    version = 2
    session_columns: ClassVar = {"threads": ("id",)}

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return await db.has("threads", "id", "summary", "data_type", "data")

    async def read(self, db: Database, log: Log) -> None:
        small_columns = ", ".join(quoted(name) for name in await db.columns("threads") if name != "data")
        async for row in db.paged(f"{small_columns}, length(data) AS size", "threads", *among("id", log.touched)):
            name = as_name(row["id"])
            fingerprint = digest(row)
            if log.is_current(name, fingerprint):
                continue
            for stored in await db.rows("SELECT CAST(data AS BLOB) AS data FROM threads WHERE id = ?", row["id"]):
                thread = packed_object(stored["data"])
                if thread is None:
                    log.slots.add(name)  # what was read of it before stays
                    log.invalid += 1
                    log.report(f"thread {name} is damaged, too large, or in an encoding that is not known")
                    continue
                version = thread.get("version")
                if version not in _KNOWN_VERSIONS:
                    log.report(
                        f"has threads of version {as_name(version)[:16]}, which is not known, so some may be missing"
                    )
                    fingerprint = ""  # so that it is reported each time
                with log.transcript(name, fingerprint) as out, skip_if_odd(out):
                    _describe(row, thread, out.session)
                    _read_thread(thread, out)
                    _spend(thread, out)


def _describe(row: Row, thread: Row, session: SessionFacts) -> None:
    worktrees = as_rows(dig(thread, "initial_project_snapshot", "worktree_snapshots"))
    worktree = worktrees[0] if worktrees else {}
    folders = unwrap(row.get("folder_paths"))
    paths = folders if isinstance(folders, list) else as_text(folders).splitlines()
    session.native_id = session.name
    session.title = as_text(row["summary"] or first(thread, "title", "summary"))
    session.cwd = as_text(paths[0] if paths else worktree.get("worktree_path"))
    session.branch = as_text(dig(worktree, "git_state", "current_branch"))
    session.model = as_text(dig(thread, "model", "model"))
    session.started = moment(first(row, "created_at", "updated_at") or thread.get("updated_at"))
    session.parent = as_text(row.get("parent_id") or dig(thread, "subagent_context", "parent_thread_id"))
    session.relation = "subagent" if session.parent else ""


def _read_thread(thread: Row, out: Transcript) -> None:
    time = guessed(out.session.started)
    model = out.session.model
    listed = [message for message in _as_list(thread.get("messages") or []) if message != _RESUME_MARK]
    for position, row in enumerate(object_rows(listed, out)):
        with skip_if_odd(out):
            role, pieces = _segmented_message(row) if "role" in row else _tagged_message(row)
            if pieces := join_text(pieces):
                _drop_worktree_name(pieces, out.session.cwd)
                message = Message(str(position), role, time, pieces, ends_turn=is_final_answer(role, pieces))
                if role == "assistant":
                    message.model = model
                out.add(message)
    if summary := as_text(thread.get("detailed_summary")):
        out.add(Message("summary", "assistant", time, [Piece(Part.SUMMARY, summary)], counted=False))


def _spend(thread: Row, out: Transcript) -> None:
    """Count the thread's total, or else its figures by request, which keep only each turn's last."""
    time = guessed(out.session.started)
    by_request = thread.get("request_token_usage")
    requests = as_rows(list(by_request.values()) if isinstance(by_request, dict) else by_request)
    total = as_row(thread.get("cumulative_token_usage"))
    if any(total.values()):
        requests = [total]
    for number, counts in enumerate(requests):
        usage = _COUNTERS.usage(counts, str(number), time, out.session.model)
        usage.provider = as_text(dig(thread, "model", "provider"))
        out.spend(usage)


def _tagged_message(message: Row) -> tuple[str, list[Piece]]:
    """Return the role and pieces of a message since 0.3.0, where an object's one key names its kind."""
    if compaction := message.get("Compaction"):
        summary = first(compaction, "Summary", "summary") if isinstance(compaction, dict) else compaction
        return "assistant", [Piece(Part.SUMMARY, as_text(summary))]
    body = as_row(first(message, "User", "Agent"))
    pieces = []
    for item in as_rows(_as_list(body.get("content"))):
        pieces += [
            Piece(Part.MESSAGE, as_text(item.get("Text"))),
            Piece(Part.REASONING, as_text(dig(item, "Thinking", "text"))),
            Piece(Part.INJECTED, as_text(dig(item, "Mention", "content"))),
        ]
        if use := as_row(item.get("ToolUse")):
            pieces.append(_call(use))
    for call_id, result in as_row(body.get("tool_results")).items():
        pieces.append(_result(as_row(result), call_id))
    role = "user" if "User" in message else "assistant"
    return role, pieces


def _segmented_message(message: Row) -> tuple[str, list[Piece]]:
    """Return the role and pieces of a message from before 0.3.0."""
    role = as_text(message["role"]).lower()
    part = Part.INJECTED if role == "system" or message.get("is_hidden") else Part.MESSAGE
    return role, [
        *content_pieces(first(message, "segments", "text"), part),
        Piece(Part.INJECTED, as_text(message.get("context"))),
        *map(_call, as_rows(message.get("tool_uses"))),
        *(_result(result, result.get("tool_use_id")) for result in as_rows(message.get("tool_results"))),
    ]


def _call(use: Row) -> Piece:
    return tool_call(use.get("name"), first(use, "input", "raw_input"), use.get("id"))


def _result(result: Row, call_id: object) -> Piece:
    texts = [
        first(item, "Text", "text") if isinstance(item, dict) else item for item in _as_list(result.get("content"))
    ]
    piece = tool_result(texts, call_id, result.get("tool_name"))
    if result.get("is_error"):
        judge(piece, _ERRORS, otherwise=FAILED)
    elif piece.tool == "terminal":
        judge(piece, _COMMAND_ENDS)
    elif result.get("is_error") is False and piece.tool:
        piece.outcome = SUCCEEDED
    return piece


def _drop_worktree_name(pieces: list[Piece], cwd: str) -> None:
    """Make the edits' paths relative to the working directory. Zed's tools begin them with that folder's name."""
    prefix = f"{PureWindowsPath(cwd).name}/"  # it splits at both kinds of slash
    for piece in pieces:
        if cwd and not piece.command:
            piece.changes = tuple(edit._replace(path=edit.path.removeprefix(prefix)) for edit in piece.changes)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


_FOLDERS = (
    "$XDG_DATA_HOME/zed",
    "$FLATPAK_XDG_DATA_HOME/zed",
    "~/.local/share/zed",
    "~/.var/app/dev.zed.Zed/data/zed",
    "~/.var/app/dev.zed.Zed-Preview/data/zed",
    "~/Library/Application Support/Zed",
    "$LOCALAPPDATA/Zed",
    "~/AppData/Local/Zed",
)

AGENT = Agent(
    roots=(Root("zed-threads", tuple(f"{folder}/threads/threads.db" for folder in _FOLDERS), "sqlite", agent="zed"),),
    readers=(ZedReader,),
)
