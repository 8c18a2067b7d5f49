"""Turns the arguments of `install` and `uninstall` into requests."""

import os
from collections.abc import Sequence
from typing import Annotated, TypedDict

from backtrail.errors import BacktrailError
from backtrail.options import refuse_unknown
from backtrail.program import own_program
from backtrail.requests import Names, Path, caller
from backtrail.v1.wiring_pb2 import InstallRequest, UninstallRequest


class UninstallOptions(TypedDict, total=False):
    dry_run: Annotated[bool, "Report what would change, and write nothing."]


class InstallOptions(UninstallOptions, total=False):
    recall: Annotated[bool | None, "Whether to have the hook that recalls on each prompt. None keeps what is there."]
    program: Annotated[Path | Sequence[Path], "The path, or the words, by which agents run backtrail."]


def install(agents: Names, options: InstallOptions) -> InstallRequest:
    refuse_unknown(options, known=InstallOptions.__annotations__)
    return InstallRequest(
        caller=caller(),
        agents=words(agents),
        recall=options.get("recall"),
        dry_run=options.get("dry_run", False),
        program=words(options.get("program") or own_program()),
        search_path=os.environ.get("PATH", "").encode(errors="replace").decode(),
    )


def uninstall(agents: Names, options: UninstallOptions) -> UninstallRequest:
    refuse_unknown(options, known=UninstallOptions.__annotations__)
    return UninstallRequest(caller=caller(), agents=words(agents), dry_run=options.get("dry_run", False))


def words(given: Path | Sequence[Path]) -> list[str]:
    texts = [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(each) for each in given]
    for word in texts:
        if word.encode(errors="replace").decode() != word:
            raise BacktrailError(f"{word!a} is not UTF-8", "INVALID_ARGUMENT")
    return texts
