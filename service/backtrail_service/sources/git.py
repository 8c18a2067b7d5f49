"""Asking git about a checkout. Nothing is written or fetched, and no name is ever taken for an option."""

import os
import re
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError, NotFoundError, PreconditionError

LARGEST_TEXT = 2 << 20
"""In bytes. The lines of a larger file are not followed."""
MOST_COMMIT_FILES = 100

_MOST_REVISIONS = 200
_MOST_BYTES_READ = 64 << 20
_LONGEST_REV = 1000
_SECONDS = 5
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "-c", "i18n.logOutputEncoding=UTF-8")
_RAW = ("-z", "--raw", "--no-abbrev", "--no-color", "--no-ext-diff", "--root", "-M")
# In the output of `_RAW`: a commit's own line, or a changed file with its blobs and its one or two names.
_ENTRY = re.compile(
    rb"\x01(?P<commit>\w+) (?P<seconds>\d+)"
    rb"|:\d+ \d+ (?P<old>\w+) (?P<new>\w+) (?:(?P<kind>[RC])\d*\0(?P<former>[^\0]+)|\w+)\0(?P<name>[^\0]+)"
)

READ_ONLY = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
"""Variables that keep git from writing, and from fetching, which can run a command that a repository names."""


class GitError(PreconditionError):
    """Git could not be run, or gave no answer."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "GIT_FAILED")


class Revision(NamedTuple):
    """A commit that changed a file."""

    commit: str
    instant: int
    """The last millisecond of the second in which it was committed."""
    blob: str
    name: str
    renamed_from: str


class Version(NamedTuple):
    """A file's text in a commit."""

    commit: str
    instant: int
    text: str


class CommitFile(NamedTuple):
    name: str
    """Relative to the checkout's top."""
    before: str
    after: str
    """Both are empty for a file that is binary or too large."""


class Commit(NamedTuple):
    hash: str
    subject: str
    authored: int
    committed: int
    parent_committed: int
    files: list[CommitFile]
    files_left_out: int = 0


def as_text(content: bytes) -> str | None:
    """Return a file's text; None if it is binary."""
    return None if b"\0" in content else content.decode(errors="replace")


@dataclass(frozen=True)
class Repository:
    top: str
    home: str
    """The caller's, whose settings say which checkouts are safe."""

    def revisions(self, name: str) -> list[Revision]:
        """Return the last commits that changed a file, through renames, the newest first."""
        limit = f"--max-count={_MOST_REVISIONS}"
        log = self._run("log", "--follow", limit, "--format=%x01%H %ct", *_RAW, "--ignore-missing", "HEAD", "--", name)
        revisions = []
        commit = ""
        instant = 0
        for entry in _ENTRY.finditer(log):
            if entry["commit"]:
                commit = entry["commit"].decode()
                instant = _end_of_second(entry["seconds"])
            else:
                former = os.fsdecode(entry["former"]) if entry["kind"] == b"R" else ""
                revisions.append(Revision(commit, instant, entry["new"].decode(), os.fsdecode(entry["name"]), former))
        return revisions

    def versions(self, revisions: Sequence[Revision]) -> list[Version]:
        """Return the file as these commits left it, where that is text of a size that is followed."""
        texts = self._texts([each.blob for each in revisions])
        return [Version(each.commit, each.instant, texts[each.blob]) for each in revisions if each.blob in texts]

    def commit(self, rev: str) -> Commit:
        """Return the commit that `rev` names, with its files. A merge has none."""
        full_hash = self._resolve(rev)
        head = self._run("log", "-1", "--format=%at%n%ct%n%P%n%s", full_hash, "--").decode(errors="replace")
        authored, committed, parents, subject = head.split("\n", 3)
        parent_committed = 0
        if parents:
            parent_committed = _end_of_second(self._run("log", "-1", "--format=%ct", parents.split()[0], "--"))
        entries = list(_ENTRY.finditer(self._run("diff-tree", "-r", "--no-commit-id", *_RAW, full_hash, "--")))
        kept = entries[:MOST_COMMIT_FILES]
        texts = self._texts([entry[side].decode() for entry in kept for side in ("old", "new")])
        files = [
            CommitFile(
                name=entry["name"].decode(errors="replace"),
                before=texts.get(entry["old"].decode(), ""),
                after=texts.get(entry["new"].decode(), ""),
            )
            for entry in kept
        ]
        return Commit(
            hash=full_hash,
            subject=subject.strip(),
            authored=int(authored or 0) * 1000,
            committed=int(committed or 0) * 1000,
            parent_committed=parent_committed,
            files=files,
            files_left_out=len(entries) - len(kept),
        )

    def _resolve(self, rev: str) -> str:
        if not rev or len(rev) > _LONGEST_REV or not rev.isprintable():
            raise InvalidArgumentError("a commit is named by one short line, such as HEAD~2 or a hash", "BAD_REV")
        # Names go in on stdin, where git has no options. `:/text` takes no suffix, so there are two steps.
        name = rev
        for suffix in ("", "^{commit}"):
            name = self._run("cat-file", "--batch-check=%(objectname)", lines=[name + suffix]).decode().strip()
            if not re.fullmatch("[0-9a-f]+", name):
                raise NotFoundError(f"{rev!r} names no single commit in {self.top}", "BAD_REV")
        return name

    def _texts(self, blobs: Collection[str]) -> dict[str, str]:
        if not blobs:
            return {}
        sizes = {}
        room = _MOST_BYTES_READ
        for line in self._run("cat-file", "--batch-check", lines=dict.fromkeys(blobs)).decode().splitlines():
            match line.split():
                case [blob, "blob", size] if int(size) <= min(LARGEST_TEXT, room):
                    sizes[blob] = int(size)
                    room -= int(size)
        output = self._run("cat-file", "--batch", lines=sizes)
        texts = {}
        position = 0
        for blob, length in sizes.items():
            start = output.index(b"\n", position) + 1
            position = start + length + 1
            text = as_text(output[start : start + length])
            if text is not None:
                texts[blob] = text
        return texts

    def _run(self, *arguments: str, lines: Collection[str] = ()) -> bytes:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": self.home,
            "SYSTEMROOT": os.environ.get("SYSTEMROOT", ""),  # programs on Windows need it to start
            "GIT_LITERAL_PATHSPECS": "1",
            **READ_ONLY,
        }
        try:
            done = subprocess.run(
                ["git", "-C", self.top, *_SETTINGS, *arguments],
                input="".join(f"{line}\n" for line in lines).encode(),
                env=environment,
                capture_output=True,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} took over {_SECONDS} s") from None
        except OSError as error:
            raise GitError(f"git could not be run: {error.strerror}") from None
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise GitError(f"git {arguments[0]} failed: {complaint}")
        return done.stdout


def _end_of_second(seconds: bytes) -> int:
    return int(seconds.strip() or 0) * 1000 + 999
