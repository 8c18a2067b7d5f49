"""Telling a fork's logs from those of the program whose format it keeps."""

import os

from backtrail_service.readers.log import Log


def belongs_to(agent: str, log: Log, *folders: str) -> bool:
    """Whether a log lies under one of the agent's roots, or anywhere below a folder with one of these names."""
    # A folder that the caller names is tried as any root that ends alike, such as in `projects`. That proves nothing.
    is_under_root = log.source.agent == agent and not log.source.transient
    return is_under_root or not set(folders).isdisjoint(log.folder.split(os.sep))
