"""The config file: backtrail's own, or else that of yotta-logs. Both have the same keys."""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import Any, TypeVar

import re2

from backtrail_service.errors import PreconditionError
from backtrail_service.records import FORMATS, KINDS
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.formats import FOLDER_LAYOUTS, format_by_suffix, stem
from backtrail_service.sources.model import Layout, Source

Value = TypeVar("Value")

TCP_RIGHTS = ("purge", "repair", "change_memories")

_READER_OPTIONS = ("table", "col_time", "col_role", "col_text", "col_session", "col_title")
_TYPE_NAMES = {list: "a list", dict: "an object", str: "a string", bool: "true or false"}


@dataclass(frozen=True)
class Config:
    path: str
    default_scope: tuple[str, ...] = ("session", "memory")
    sources: tuple[Source, ...] = ()
    keep_deleted: bool = True
    exclusions: Exclusions = field(default_factory=Exclusions)
    mask_patterns: tuple[str, ...] = ()
    tcp_may: tuple[str, ...] = ()
    """What TCP callers are allowed beyond reading."""
    memory: dict[str, Any] = field(default_factory=dict, hash=False)
    """As written; the memory store checks it."""
    warnings: tuple[str, ...] = ()
    """A sentence for each setting that has no effect."""


def load_config(caller: Caller) -> Config:
    path, must_exist = _choose_file(caller)
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _parse(json.loads(file.read().strip() or "{}"), path, caller)
    except (OSError, ValueError, RecursionError) as error:
        if isinstance(error, FileNotFoundError) and not must_exist:
            return Config(path)
        message = f"cannot use the config file {path}: {_cause(error)}"
        raise PreconditionError(message, "BAD_CONFIG", {"path": path}) from None


def _cause(error: Exception) -> object:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8; save it as UTF-8"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return error.strerror if isinstance(error, OSError) else error


def _choose_file(caller: Caller) -> tuple[str, bool]:
    if chosen := caller.variable_path("BACKTRAIL_CONFIG"):
        return chosen, True
    own = os.path.join(_config_folder(caller), "backtrail", "config.json")
    if os.path.exists(own):
        return own, True
    if chosen := caller.variable_path("YOTTA_LOGS_CONFIG"):
        return chosen, False
    inherited = caller.absolute("~/.config/yotta-logs/config.json")
    return (inherited if os.path.exists(inherited) else own), False


def _config_folder(caller: Caller) -> str:
    # platformdirs reads this process's variables, and here the caller's count.
    usual = {"darwin": "~/Library/Application Support", "win32": "~/AppData/Local"}.get(sys.platform, "~/.config")
    return caller.variable_path("XDG_CONFIG_HOME") or caller.absolute(usual)


def _parse(document: object, path: str, caller: Caller) -> Config:
    settings = _section(document, "the whole file")
    scope = _setting(settings, "default_scope", list, list(Config.default_scope))
    entries = _setting(settings, "sources", list, [])
    return Config(
        path,
        tuple(_one_of(kind, KINDS, "default_scope") for kind in scope),
        tuple(_source(_section(entry, "each of sources"), os.path.dirname(path), caller) for entry in entries),
        _setting(settings, "keep_deleted", bool, True),
        _exclusions(_section(settings.get("exclude") or {}, '"exclude"'), os.path.dirname(path), caller),
        tuple(map(_mask_pattern, _strings(settings, "mask_patterns"))),
        tuple(_one_of(right, TCP_RIGHTS, "tcp_may") for right in _strings(settings, "tcp_may")),
        memory=_section(_setting(settings, "memory", dict, {}), "memory"),
    )


def _exclusions(section: dict[str, Any], folder: str, caller: Caller) -> Exclusions:
    # A misspelt key would let in what the user meant to keep out.
    for key in section:
        _one_of(key, ("paths", "projects", "agents"), "exclude")

    def places(key: str) -> tuple[str, ...]:
        written = [caller.absolute(place.strip(), folder) for place in _strings(section, key)]
        return tuple(sorted({*written, *map(os.path.realpath, written)}))

    return Exclusions(
        places("paths"), places("projects"), tuple(sorted(name.strip().lower() for name in _strings(section, "agents")))
    )


def _mask_pattern(pattern: str) -> str:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f'"mask_patterns" takes RE2 syntax: {error.args[0].decode(errors="replace")}') from None
    return pattern


def _strings(section: dict[str, Any], key: str) -> list[str]:
    values = _setting(section, key, list, [])
    if not all(isinstance(value, str) and value.strip() for value in values):
        raise ValueError(f'"{key}" must be a list of strings that are not empty')
    return values


def _source(entry: dict[str, Any], folder: str, caller: Caller) -> Source:
    written = _setting(entry, "path", str, "").strip()
    if not written:
        raise ValueError('each of sources needs a "path"')
    path = caller.absolute(written, folder)
    by_suffix = None if os.path.isdir(path) else format_by_suffix(path)
    file_format = _one_of(entry.get("format") or by_suffix or "jsonl", FORMATS, "format")
    is_file = os.path.isfile(path) or by_suffix is not None
    return Source(
        name=_setting(entry, "name", str, "") or stem(path),
        kind=_one_of(entry.get("kind") or "session", KINDS, "kind"),
        format=file_format,
        path=path,
        layout=Layout() if is_file else FOLDER_LAYOUTS[file_format],
        options=tuple((key, value) for key in _READER_OPTIONS if (value := _setting(entry, key, str, ""))),
    )


def _section(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be an object")
    return {key.strip().lower(): item for key, item in value.items()}


def _setting(section: dict[str, Any], key: str, expected: type[Value], default: Value) -> Value:
    value = section.get(key)
    if value is None:
        return default
    if not isinstance(value, expected):
        raise ValueError(f'"{key}" must be {_TYPE_NAMES[expected]}')
    return value


def _one_of(value: object, choices: tuple[str, ...], key: str) -> str:
    name = str(value).strip().lower()
    if name not in choices:
        raise ValueError(f'"{key}" takes {", ".join(choices)}, not {value!r}')
    return name
