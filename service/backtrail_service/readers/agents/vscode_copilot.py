"""Copilot Chat in VS Code: a document for each session, or a log of the patches that build it."""

import os
import re
from typing import Any

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.chat_requests import read_chat
from backtrail_service.readers.shapes.editor_state import WORKSPACE_STATES, StateReader
from backtrail_service.readers.shapes.editors import PORTABLE_USER, app_places, workspace_folder
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_row, as_rows, dig
from backtrail_service.sources.model import Layout, Root

_SNAPSHOT, _SET, _SPLICE, _DELETE = range(4)
_SNAPSHOT_START = re.compile(rb'\{\s*"kind"\s*:\s*0\s*,\s*"v"')
_WINDOWLESS_FOLDERS = ("emptyWindowChatSessions", "transferredChatSessions")


class ChatReader(DocumentReader):
    agent = "vscode-copilot"
    version = 2
    marks_turn_ends = True
    files = ("*.json",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        if not log.head(1):
            return False
        requests = dig(log.json, "requests")
        if not isinstance(requests, list):
            return False
        return _is_in_chat_folder(log) or any({"message", "response"} <= row.keys() for row in as_rows(requests))

    def read(self, log: Log) -> None:
        out = log.transcript()
        chat = self._chat(log, out)
        if not isinstance(chat.get("requests"), list):
            raise UnreadableError("lacks the first line, which all the others build on")
        if not chat["requests"] and not out.invalid:  # a chat that was only opened
            log.may_be_empty = True
            log.transcripts.clear()
            log.slots.clear()
            return
        out.session.cwd = workspace_folder(log, "..") if os.path.basename(log.folder) == "chatSessions" else ""
        read_chat(chat, log, out)

    def _chat(self, log: Log, out: Transcript) -> Row:
        return as_row(log.json)


class PatchLogReader(ChatReader):
    """Replays a log of patches whole: any line may change any earlier request, and the file is often replaced."""

    files = ("*.jsonl",)

    @classmethod
    def claims(cls, log: Log) -> bool:
        if _is_in_chat_folder(log):
            return True
        return bool(_SNAPSHOT_START.match(log.head(64))) and b'"sessionId"' in log.head()

    def _chat(self, log: Log, out: Transcript) -> Row:
        chat: Row = {}
        has_snapshot = False
        for _, patch in log.rows(out):
            if patch.get("kind") == _SNAPSHOT:
                has_snapshot = True
            try:
                chat = _patched(chat, patch)
            except (LookupError, TypeError, ValueError):
                out.invalid += 1
        if not has_snapshot and chat.get("requests"):
            log.report("lacks the first line, so only the requests that were added later are read")
        return chat


def _patched(chat: Row, patch: Row) -> Row:
    """Apply a patch, in place where it can. `k` is its path, `v` its value, and `i` where a splice cuts the list."""
    kind = patch.get("kind")
    if kind == _SNAPSHOT:
        return as_row(patch["v"])
    if kind not in (_SET, _SPLICE, _DELETE):
        return chat
    *steps, last = patch["k"]
    parent: Any = chat
    for step in steps:
        parent = parent[step]
    if kind == _SPLICE:
        items = parent.get(last) if isinstance(parent, dict) else parent[last]
        kept = (items or [])[: patch.get("i")]
        parent[last] = kept + (patch.get("v") or [])
    elif isinstance(parent, list) and last == len(parent):
        parent.append(patch.get("v"))
    else:
        parent[last] = patch.get("v") if kind == _SET else None
    return chat


def _is_in_chat_folder(log: Log) -> bool:
    return os.path.basename(log.folder) in ("chatSessions", *_WINDOWLESS_FOLDERS)


def _prefer_patch_log(path: str) -> tuple[str, int]:
    session, suffix = os.path.splitext(path)
    return session, int(suffix == ".jsonl")


class CodeStateReader(StateReader):
    agent = "vscode-copilot"


WORKSPACE_CHATS = Layout(("*/chatSessions/*.{json,jsonl}",), rank=_prefer_patch_log)
WINDOWLESS_CHATS = Layout(("*.{json,jsonl}",), rank=_prefer_patch_log)

_APPS = ("Code", "Code - Insiders", "Code - OSS", "VSCodium", "VSCodium - Insiders")
_USERS = (
    *app_places(_APPS, "User"),
    "~/.vscode-server/data/User",
    "~/.vscode-server-insiders/data/User",
    "~/.vscodium-server/data/User",
    "~/.local/share/code-server/User",
    PORTABLE_USER,
)
_WORKSPACES = tuple(f"{user}/workspaceStorage" for user in _USERS)

AGENT = Agent(
    roots=(
        Root(
            "code-chats",
            _WORKSPACES,
            "json",
            WORKSPACE_CHATS,
            agent="vscode-copilot",
        ),
        Root(
            "code-windowless-chats",
            tuple(f"{user}/globalStorage/{folder}" for user in _USERS for folder in _WINDOWLESS_FOLDERS),
            "json",
            WINDOWLESS_CHATS,
            agent="vscode-copilot",
        ),
        Root(
            "code-state",
            app_places(_APPS, "User/globalStorage/state.vscdb", "User/globalStorage/*/state.vscdb"),
            "sqlite",
            agent="vscode-copilot",
        ),
        Root("code-workspaces", _WORKSPACES, "sqlite", WORKSPACE_STATES, agent="vscode-copilot"),
    ),
    readers=(ChatReader, PatchLogReader, CodeStateReader),
)
