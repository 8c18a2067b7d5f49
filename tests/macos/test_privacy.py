"""macOS's privacy settings let a folder be seen, and refuse to list it with EPERM."""

import errno
import os
from types import SimpleNamespace

import pytest

from backtrail_service.sources.known import closed_folders
from backtrail_service.sources.listing import list_files
from backtrail_service.sources.model import Layout, Source


def refuse(monkeypatch, platform, number):
    def scandir(folder):
        raise OSError(number, os.strerror(number), folder)

    monkeypatch.setattr("backtrail_service.sources.refusals.sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr("os.scandir", scandir)


@pytest.mark.parametrize(
    ("platform", "number", "is_advised"),
    [("darwin", errno.EPERM, True), ("darwin", errno.EACCES, False), ("linux", errno.EPERM, False)],
)
def test_a_refused_source_names_full_disk_access_and_its_logs_are_not_gone(monkeypatch, platform, number, is_advised):
    with monkeypatch.context() as patch:
        refuse(patch, platform, number)
        listing = list_files(Source("logs", "session", "jsonl", "/logs", Layout(logs=("*.jsonl",))))
    (problem,) = listing.problems
    assert ("Full Disk Access" in problem.reason) == is_advised
    assert not listing.misses("/logs/a.jsonl")


def test_a_refused_folder_above_the_sources_is_named_too(monkeypatch):
    with monkeypatch.context() as patch:
        refuse(patch, "darwin", errno.EPERM)
        (problem,) = closed_folders(["/agents/*/sessions", "/agents/*/notes", "/logs"])
    assert problem.path == "/agents"
    assert "Full Disk Access" in problem.reason
