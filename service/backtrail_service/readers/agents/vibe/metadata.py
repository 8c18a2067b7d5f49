"""A session's metadata, in every format. It can hold the whole configuration, so only named fields are taken."""

from backtrail_service.readers.log import Log
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, dig, first
from backtrail_service.records import SessionFacts

METADATA = "meta.json"


def metadata_beside(log: Log, *folders: str) -> Row:
    return as_row(log.json_beside(*folders, METADATA))


def describe(metadata: Row, fallback_id: str, log: Log, session: SessionFacts) -> None:
    session.native_id = as_text(metadata.get("session_id")) or fallback_id
    session.name = session.native_id
    session.title = as_text(metadata.get("title"))
    session.cwd = as_text(dig(metadata, "environment", "working_directory"))
    session.branch = as_text(metadata.get("git_branch"))
    session.model = _model(metadata)
    started = moment(metadata.get("start_time"))
    session.started = started if started.instant else log.modified
    session.parent = as_text(metadata.get("parent_session_id"))


def resume_command(session: SessionFacts) -> list[str]:
    return ["vibe", "--resume", session.native_id]


def _model(metadata: Row) -> str:
    """Return the name of the model, which the configuration chooses by an alias."""
    config = as_row(first(metadata, "config", "agent_config"))
    alias = as_text(config.get("active_model") or metadata.get("model"))
    listed = config.get("models")
    models = as_rows(list(listed.values()) if isinstance(listed, dict) else listed)
    names = (as_text(model.get("name")) for model in models if model.get("alias") == alias)
    return as_text(config.get("model_name")) or next(names, alias)
