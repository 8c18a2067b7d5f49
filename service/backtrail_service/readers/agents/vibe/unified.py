"""The session store of Vibe 3: a snapshot of what the screen shows, and a journal of what has changed since.

`CURRENT` names the newest generation, whose manifest lists the snapshot's chunks and names the journal.
"""

import os
from dataclasses import dataclass, field

from backtrail_service.readers.agents.vibe.entries import messages_of
from backtrail_service.readers.agents.vibe.metadata import describe, metadata_beside, resume_command
from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log, is_plain_name
from backtrail_service.readers.shapes.counters import Counters
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_rows, as_text, dig, parse

_FORMAT = "mistral.vibe.unified-session-store/"
_KNOWN_FORMAT = f"{_FORMAT}v1"
_COUNTERS = Counters("inputTokens", "outputTokens", "cachedInputTokens", "", sent_includes_cache=True)


@dataclass
class _Screen:
    """What Vibe shows of a session."""

    state: Row = field(default_factory=dict)
    """The session's title and totals, and how its latest turn stands."""
    entries: dict[str, Row] = field(default_factory=dict)
    """The history in its order, by id."""

    def take_snapshot(self, snapshot: object) -> None:
        self.state = as_row(snapshot)
        self.entries = {}
        self.put(dig(snapshot, "history", "entries"))

    def put(self, entries: object) -> None:
        self.entries.update((as_name(entry.get("id")), entry) for entry in as_rows(entries))

    def apply(self, change: Row) -> None:
        match change.get("op"):
            case "append_entry" | "replace_entry":
                self.put([change["entry"]])
            case "remove_entry":
                self.entries.pop(as_name(change["id"]), None)
            case "set_history_entries":
                self.entries = {}
                self.put(change["entries"])
            case "set_envelope":
                self.state = as_row(change["state"])


class UnifiedReader(DocumentReader):
    agent = "vibe"
    files = ("CURRENT",)
    marks_turn_ends = True

    @classmethod
    def claims(cls, log: Log) -> bool:
        return _FORMAT.encode() in log.head()

    def read(self, log: Log) -> None:
        if log.json["store_format"] != _KNOWN_FORMAT:
            log.report("has an unknown format version, so parts of it may be missing")
        generation = as_text(log.json["generation"])
        manifest = _required(log, "generations", generation, "manifest.json")
        screen = _snapshot(log, generation, manifest)
        out = log.transcript()
        _replay_journal(log, manifest, screen, out)
        shown = as_row(screen.state.get("session"))
        _describe(log, generation, shown, out)
        for message in messages_of(screen.entries.values(), as_row(screen.state.get("latestTurn")), out):
            out.add(message)
        out.spend(_COUNTERS.usage(shown.get("tokenUsage"), "session", out.session.started, out.session.model))
        log.may_be_empty = not screen.entries  # it is saved before the first prompt


def _required(log: Log, *segments: str) -> object:
    """Return a JSON file of the store. Without it the reading fails, so that what was read before is kept."""
    document = log.json_beside(*segments) if all(map(is_plain_name, segments)) else None
    if document is None:
        raise UnreadableError(f"names a file in {segments[0]}/ that is missing or broken")
    return document


def _snapshot(log: Log, generation: str, manifest: object) -> _Screen:
    screen = _Screen()
    screen.take_snapshot(dig(_required(log, "generations", generation, "projection-state.json"), "snapshot"))
    for chunk in dig(manifest, "projection_state", "chunks") or ():
        screen.put(_required(log, "chunks", f"{chunk}.json"))
    return screen


def _replay_journal(log: Log, manifest: object, screen: _Screen, out: Transcript) -> None:
    name = as_text(dig(manifest, "recovery_journal_segment", "path")).removeprefix("journal/")
    journal = log.beside("journal", name) if is_plain_name(name) else b""
    *lines, _unfinished = journal.split(b"\n")
    for line in lines:
        if b'"watermark"' not in line:  # most of the journal is the model's requests, which change no entry
            continue
        with skip_if_odd(out):
            payload = parse(line)["payload"]
            if "snapshot" in payload:
                screen.take_snapshot(payload["snapshot"])
            for change in as_rows(payload.get("delta")):
                screen.apply(change)


def _describe(log: Log, generation: str, shown: Row, out: Transcript) -> None:
    session = out.session
    describe(metadata_beside(log), os.path.basename(log.folder), log, session)
    session.title = as_text(shown.get("title")) or session.title
    session.parent = as_text(shown.get("parentSessionId")) or session.parent
    if session.parent:
        runtime = log.json_beside("generations", generation, "runtime-state.json")
        session.relation = "subagent" if dig(runtime, "identity", "kind") == "subagent" else "fork"
        session.cwd = session.cwd or as_text(dig(runtime, "session_metadata", "cwd"))
    if session.relation == "fork":
        out.link(session.parent)
    if session.relation != "subagent":
        session.resume = resume_command(session)
