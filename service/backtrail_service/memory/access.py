"""Which memories a caller sees, and how. Scope names are dsh-ltm's, so that its imports land in place."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from backtrail_service.meaning.folder import Models, models_for
from backtrail_service.memory.errors import InvalidError, ScopeMismatchError
from backtrail_service.memory.model import GLOBAL, Memory, now
from backtrail_service.memory.settings import Settings, settings_of
from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import load_config
from backtrail_service.sources.projects import checkout_of

_DAY_MS = 86_400_000


class ProjectFolder(NamedTuple):
    """What a scope is named after: the `.git` folder that worktrees share, or else a plain folder."""

    path: Path
    is_git: bool

    @property
    def scope(self) -> str:
        if self.is_git:
            return f"git:{_digest(self.path)}"
        name = quote(os.fsencode(self.path.name or "workspace"), safe="!*'()")  # as JavaScript's encodeURIComponent
        return f"directory:{name}:{_digest(self.path)}"


@dataclass(frozen=True)
class Access:
    """The caller of one call, with its settings, its scope and its masker."""

    caller: Caller
    settings: Settings
    scope: str
    all_scopes: bool
    masker: Masker
    models: Models
    began: int = field(default_factory=now)

    @property
    def visible(self) -> tuple[str, ...] | None:
        """The scopes that the caller sees, or None for every scope."""
        return None if self.all_scopes else (self.scope, GLOBAL)

    def sees(self, scope: str) -> bool:
        return self.all_scopes or scope in (self.scope, GLOBAL)

    def named_scope(self, name: str) -> str:
        """Return the scope that a name such as `global` or `project` stands for, if the caller sees it."""
        scope = {"global": GLOBAL, "project": self.scope}.get(name, name)
        if not self.sees(scope):
            raise ScopeMismatchError("that scope is not the caller's; --all-scopes reaches it")
        return scope

    def is_stale(self, memory: Memory) -> bool:
        return memory.confirmed_at + self.settings.stale_after_days * _DAY_MS < self.began

    def shown(self, memory: Memory) -> Memory:
        """Return the memory with its secrets masked, as it may leave the daemon."""
        mask = self.masker.mask
        return memory._replace(text=mask(memory.text), tags=tuple(map(mask, memory.tags)))


def access_for(caller: Caller, all_scopes: bool = False, masked: bool = True) -> Access:
    if caller.cwd and (not os.path.isabs(caller.cwd) or "\0" in caller.cwd):
        raise InvalidError("the caller's working directory must be an absolute path")
    config = load_config(caller)
    settings = settings_of(config, caller)
    return Access(
        caller=caller,
        settings=settings,
        scope=scope_of(caller, settings),
        all_scopes=all_scopes,
        masker=masker(masked, config.mask_patterns),
        models=models_for(caller, config),
    )


def scope_of(caller: Caller, settings: Settings) -> str:
    """Return the configured scope, or else that of the caller's checkout or folder."""
    if settings.scope is not None:
        return settings.scope
    if not caller.cwd:
        return GLOBAL
    return project_folder(caller.cwd).scope


def project_folder(cwd: str) -> ProjectFolder:
    folder = Path(os.path.realpath(cwd))
    if checkout := checkout_of(folder):
        return ProjectFolder(checkout.common_dir, is_git=True)
    return ProjectFolder(folder, is_git=False)


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
