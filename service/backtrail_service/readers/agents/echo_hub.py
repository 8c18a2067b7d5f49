"""The ECHO hub: an index of the summaries in DeepSeek Harness's logs, and a ledger of notes.

Both are voided by a later row, so they are read whole. `words.jsonl` and the shards only repeat the logs.
"""

import os
from collections.abc import Iterator

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import configured_folder
from backtrail_service.readers.shapes.digests import Occurrences
from backtrail_service.readers.shapes.memory_pages import MemoryPageReader, memory_root
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_name, as_row, as_text, first, unwrap
from backtrail_service.records import Message, Part, Piece, Pointer
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout, Root

_LEDGER = "02-墨.jsonl"
_VOID = "void"


class SummariesReader(DocumentReader):
    agent = "echo"
    files = ("summaries.jsonl",)
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        opening = as_row(unwrap(log.head(1 << 20).partition(b"\n")[0]))
        return log.source.root == "echo-hub" or as_text(opening.get("id")).startswith("cmp-")

    def read(self, log: Log) -> None:
        out = log.transcript()
        out.session.title = "ECHO summaries"
        rows = list(log.rows(out))
        voided = {as_name(row.get("id")) for _, row in rows if row.get("status") == _VOID} - {""}
        for line, row in rows:
            key = as_name(row.get("id")) or str(line)
            summary = as_text(row.get("summary"))
            if summary and key not in voided and row.get("status") != _VOID:
                pieces = [Piece(Part.SUMMARY, summary)]
                out.add(Message(key, "assistant", moment(row.get("t")), pieces, line, meta=_origin(row)))


def _origin(row: Row) -> dict[str, str]:
    """Return what a summary replaced. The numbers hold only in the generation of the log that `log` names."""
    meta = {name: as_name(row.get(name)) for name in ("id", "session", "log", "model")}
    replaced = row.get("srcSeqs")
    if not isinstance(replaced, list):
        return meta
    numbers = [number for number in replaced if isinstance(number, int)]
    if numbers:
        meta["first_seq"] = str(numbers[0])
        meta["last_seq"] = str(numbers[-1])
        meta["ref"] = str(Pointer(meta["session"], numbers[0])) if meta["session"] else ""
    return meta


class LedgerReader(DocumentReader):
    agent = "echo"
    files = (_LEDGER,)
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return True

    def read(self, log: Log) -> None:
        out = log.transcript()
        occurrences = Occurrences()
        out.session.title = "ECHO ledger"
        rows = list(log.rows(out))
        voided = {_voided_time(row) for _, row in rows if _is_void(row)} - {""}
        for line, row in rows:
            written = as_text(row.get("t"))
            text = as_text(first(row, "text", "概要"))
            if text and written not in voided and row.get("status") != _VOID:
                pieces = [Piece(Part.MESSAGE, text)]
                meta = {"ref": as_text(row.get("ref"))}
                key = occurrences.key(written)
                out.add(Message(key, as_text(row.get("type")), moment(written), pieces, line, meta=meta))


def _is_void(row: Row) -> bool:
    return _VOID in (row.get("status"), row.get("type"))


def _voided_time(row: Row) -> str:
    """Return the time of the entry that a row voids. The row either points to that time or repeats it."""
    target = as_text(row.get("ref"))
    if target.startswith("墨:") or moment(target).instant:
        return target.removeprefix("墨:")
    return as_text(row.get("t"))


def _configured(caller: Caller, key: str) -> Iterator[str]:
    """Yield the folders that a setting names. The settings lie beside the scripts, wherever those were put."""
    dsh_home = caller.variable_path("DSH_HOME") or caller.absolute("~/.dsh")
    for folder in filter(None, (caller.cwd, dsh_home)):
        if found := configured_folder(caller, os.path.join(folder, "echo.config.json"), key):
            yield found


AGENT = Agent(
    roots=(
        Root(
            "echo-hub",
            ("$ECHO_HUB", "$ECHO_MEMORY/hub", "$DSH_HOME/hub", "~/.dsh/hub"),
            "jsonl",
            Layout(("index/summaries.jsonl",)),
            kind="note",
            agent="echo",
            more_places=lambda caller: (f"{folder}/hub" for folder in _configured(caller, "memory")),
        ),
        Root(
            "echo-ledger",
            (f"$ECHO_SOUL/{_LEDGER}",),
            "jsonl",
            kind="note",
            agent="echo",
            more_places=lambda caller: (f"{folder}/{_LEDGER}" for folder in _configured(caller, "soul")),
        ),
        memory_root(
            "echo-runtime", "echo", lambda _: ("$ECHO_RUNTIME", "~/.mnemon/runtime"), Layout(("{USER,MEMORY}.md",))
        ),
    ),
    readers=(SummariesReader, LedgerReader, MemoryPageReader),
)
