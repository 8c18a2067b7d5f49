"""What Grok Build's two logs share: the session's summary, and the wrapping of prompts."""

import os
from urllib.parse import unquote

from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.readers.shapes.tagged import USER_QUERY
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import as_row, as_text, dig, first
from backtrail_service.records import Piece, SessionFacts

_HARNESS = HarnessText()


def identify(log: Log, session: SessionFacts) -> None:
    """Name the session after its folder, and describe it."""
    session.name = os.path.basename(log.folder)
    session.native_id = session.name
    session.resume = ["grok", "--resume", session.name]
    describe(log, session)


def describe(log: Log, session: SessionFacts) -> None:
    """Fill in what the summary beside a log says."""
    summary = as_row(log.json_beside("summary.json"))
    session.title = as_text(first(summary, "generated_title", "session_summary"))
    session.cwd = as_text(dig(summary, "info", "cwd")) or _encoded_folder(log)
    session.branch = as_text(summary.get("head_branch"))
    session.model = session.model or as_text(summary.get("current_model_id"))
    session.parent = as_text(summary.get("parent_session_id"))
    if created := summary.get("created_at"):
        session.started = moment(created)
    if as_text(summary.get("session_kind")).startswith("subagent"):
        session.relation = "subagent"
    elif session.parent:
        session.relation = "fork"


def prompt_pieces(content: object) -> list[Piece]:
    return _HARNESS.set_apart(USER_QUERY.pieces(content))


def _encoded_folder(log: Log) -> str:
    """Return the working folder that the log's path spells out. Unlike dashes, percent signs lose nothing."""
    encoded = os.path.basename(os.path.dirname(log.folder))
    return unquote(encoded) if "%" in encoded else ""
