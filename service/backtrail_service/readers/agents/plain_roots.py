"""Known roots that belong to no one agent, and whose files the generic readers read."""

from backtrail_service.readers.base import Agent
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

AGENT = Agent(roots=(Root("agents-sessions", ("~/.agents/sessions",), "jsonl", FOLDER_LAYOUTS["jsonl"]),))
