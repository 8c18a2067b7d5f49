"""The record of what `install` added, which is how `uninstall` tells that from what the user wrote.

It lies outside the data folder, which people delete first, and holds nothing of the user's settings.
"""

import os
from contextlib import suppress
from typing import Self

from pydantic import BaseModel, ValidationError

from backtrail_service.errors import PreconditionError
from backtrail_service.sources.caller import Caller
from backtrail_service.wiring import files
from backtrail_service.wiring.document import Container
from backtrail_service.wiring.model import Entry, Format, UnusableFileError


class AddedEntry(BaseModel):
    entry: Entry
    agents: list[str]
    """Those that need it. It goes with the last."""


class FileRecord(BaseModel):
    path: str
    format: Format
    lock: str = ""
    created: str = ""
    """Where the file really is, if it did not exist."""
    entries: list[AddedEntry] = []
    containers: list[Container] = []
    header: list[str] = []


class Installation(BaseModel):
    agent: str
    folder: str
    program: list[str]
    recall: bool


class Receipt(BaseModel):
    installations: list[Installation] = []
    files: list[FileRecord] = []
    folders: list[str] = []
    """Those that did not exist."""

    @staticmethod
    def path(caller: Caller) -> str:
        folder = caller.variable_path("XDG_STATE_HOME") or caller.absolute("~/.local/state")
        return os.path.join(folder, "backtrail", "wiring.json")

    @classmethod
    def read(cls, caller: Caller) -> Self:
        path = cls.path(caller)
        try:
            return cls.model_validate_json(files.read(path) or "{}")
        except (OSError, UnusableFileError, ValidationError) as error:
            cause = "it is damaged" if isinstance(error, ValidationError) else error
            message = f"cannot read {path}, the record of what `install` added: {cause}"
            raise PreconditionError(message, "BAD_RECEIPT", {"path": path}) from None

    def write(self, caller: Caller) -> None:
        """Store it, or delete it if nothing is installed."""
        path = self.path(caller)
        try:
            before = files.read(path)
            after = None
            if self.installations or self.files:
                self.note_folders(path)
                after = self.model_dump_json(indent=1).encode()
            if after != before:
                files.replace(path, before, after)
        except (OSError, files.ChangedMeanwhileError) as error:
            message = f"cannot write {path}, the record of what `install` added: {error}"
            raise PreconditionError(message, "BAD_RECEIPT", {"path": path}) from None

    def installation(self, agent: str, folder: str) -> Installation | None:
        return next((each for each in self.installations if each.agent == agent and each.folder == folder), None)

    def record_of(self, path: str) -> FileRecord | None:
        """Return a file's record, under whichever of its names that was made."""
        real = os.path.realpath(path)
        return next((record for record in self.files if os.path.realpath(record.path) == real), None)

    def keep(self, record: FileRecord) -> None:
        """Put a record in place of its older self. One without entries is dropped."""
        others = [each for each in self.files if each.path != record.path]
        self.files = sorted([*others, record], key=lambda each: each.path) if record.entries else others

    def note_folders(self, path: str) -> None:
        """Remember the folders that writing this file will make."""
        self.folders = sorted({*self.folders, *files.missing_folders(path)})

    def remove_empty_folders(self) -> None:
        for folder in reversed(self.folders):
            with suppress(OSError):  # it is in use
                os.rmdir(folder)
        self.folders = [folder for folder in self.folders if os.path.isdir(folder)]
