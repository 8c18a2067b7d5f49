"""Telling a fork's logs from those of the program whose format it keeps."""

import os

from backtrail_service.readers.log import Log


def belongs_to(agent: str, log: Log, *folders: str) -> bool:
    """Whether a log lies under one of the agent's roots, or anywhere below a folder with one of these names."""
    return log.source.agent == agent or not set(folders).isdisjoint(log.folder.split(os.sep))
