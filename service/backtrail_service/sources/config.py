"""The config file: backtrail's own, or else that of yotta-logs. Both have the same keys."""

import json
import os
import sys
from dataclasses import dataclass, field
from string import Template
from typing import Any, TypeVar

import re2

from backtrail_service.errors import PreconditionError
from backtrail_service.records import FORMATS, KINDS
from backtrail_service.sources import config_keys as keys
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config_values import exclusion_fault, pattern_fault, spelling_fault
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.formats import FOLDER_LAYOUTS, format_by_suffix, stem
from backtrail_service.sources.homes import OtherHome, is_away, labelled_homes
from backtrail_service.sources.model import Layout, Source
from backtrail_service.sources.spellings import native_spelling

Value = TypeVar("Value")

TCP_RIGHTS = ("purge", "repair", "change_memories")

_TYPE_NAMES = {list: "a list", dict: "an object", str: "a string", bool: "true or false"}


@dataclass(frozen=True)
class Config:
    path: str
    default_scope: tuple[str, ...] = ("session", "memory")
    sources: tuple[Source, ...] = ()
    homes: tuple[OtherHome, ...] = ()
    keep_deleted: bool = True
    exclusions: Exclusions = field(default_factory=Exclusions)
    mask_patterns: tuple[str, ...] = ()
    tcp_may: tuple[str, ...] = ()
    """What TCP callers are allowed beyond reading."""
    multilingual: bool = False
    """Search by meaning uses the embedder for many languages."""
    memory: dict[str, Any] = field(default_factory=dict, hash=False)
    """As written; the memory store checks it."""
    warnings: tuple[str, ...] = ()
    """A sentence for each setting that has no effect."""


def load_config(caller: Caller) -> Config:
    """Read and check the caller's config file. Raises a PreconditionError that names what is wrong with it."""
    path, must_exist = _choose_file(caller)
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _parse(file.read().strip() or "{}", path, caller)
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
    if isinstance(error, json.JSONDecodeError):
        return f"{error}. It must be plain JSON: no comments, no comma before a closing bracket, each backslash doubled"
    return error.strerror if isinstance(error, OSError) else error


def _choose_file(caller: Caller) -> tuple[str, bool]:
    """Return the config file's path, and whether it is an error if that does not exist."""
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


def _parse(text: str, path: str, caller: Caller) -> Config:
    warnings: list[str] = []

    def checked_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        warnings.extend(keys.repeated_keys(pairs))
        return dict(pairs)

    settings = _section(json.loads(text, object_pairs_hook=checked_object), "the whole file")
    warnings.extend(keys.unknown_keys(settings, keys.TOP_KEYS))
    memory = _section(_setting(settings, "memory", dict, {}), "memory")
    warnings.extend(keys.unknown_keys(memory, keys.MEMORY_KEYS, '"memory"'))
    scope = _setting(settings, "default_scope", list, list(Config.default_scope))
    entries = [_section(entry, "each of sources") for entry in _setting(settings, "sources", list, [])]
    exclude = _section(settings.get("exclude") or {}, '"exclude"')
    folder = os.path.dirname(path)
    return Config(
        path=path,
        default_scope=tuple(_one_of(kind, KINDS, "default_scope") for kind in scope),
        sources=tuple(_source(entry, folder, caller, warnings) for entry in entries),
        homes=_homes(settings, folder, caller, warnings),
        keep_deleted=_setting(settings, "keep_deleted", bool, True),
        exclusions=_exclusions(exclude, folder, caller, warnings),
        mask_patterns=tuple(_mask_pattern(pattern, warnings) for pattern in _strings(settings, "mask_patterns")),
        tcp_may=tuple(_one_of(right, TCP_RIGHTS, "tcp_may") for right in _strings(settings, "tcp_may")),
        multilingual=_setting(settings, "multilingual", bool, False),
        memory=memory,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _homes(settings: dict[str, Any], folder: str, caller: Caller, warnings: list[str]) -> tuple[OtherHome, ...]:
    paths = []
    for written in map(str.strip, _strings(settings, "homes")):
        if "\0" in written:
            raise ValueError('a path in "homes" holds a zero byte')
        path = _absolute(native_spelling(written), folder, caller)
        if fault := spelling_fault(written, path) or _home_fault(path):
            warnings.append(_warning("homes", written, fault))
        if path != os.path.normpath(caller.home):
            paths.append(path)
    return labelled_homes(paths)


def _home_fault(path: str) -> str:
    if os.path.isfile(path):
        return 'is a file, not a home folder; a log belongs in "sources"'
    if "*" in path and not os.path.exists(path):
        return "has a wildcard; list each home by its own path"
    if is_away(path):
        return "is missing, empty or closed; what was read from it is shown as it was"
    if os.path.basename(path).startswith("."):
        return f"looks like an agent's own folder; its home would be {os.path.dirname(path)}"
    return ""


def _exclusions(section: dict[str, Any], folder: str, caller: Caller, warnings: list[str]) -> Exclusions:
    # A misspelt key would let in what the user meant to keep out.
    for key in section:
        _one_of(key, keys.EXCLUDE_KEYS, "exclude")

    def places(key: str) -> tuple[str, ...]:
        found: set[str] = set()
        for written in map(str.strip, _strings(section, key)):
            path = _absolute(native_spelling(written) if key == "projects" else written, folder, caller)
            found.update((path, os.path.realpath(path)))
            if fault := exclusion_fault(written, path) or _in_the_wrong_list(key, path, section):
                warnings.append(_warning(f"exclude.{key}", written, fault))
        return tuple(sorted(found))

    agents = tuple(sorted(name.strip().lower() for name in _strings(section, "agents")))
    return Exclusions(paths=places("paths"), projects=places("projects"), agents=agents)


def _in_the_wrong_list(key: str, path: str, section: dict[str, Any]) -> str:
    """Say so if a path looks like a log among the projects, or like a project among the logs."""
    if key == "projects" and os.path.isfile(path):
        return 'is a file, and no session ran in it; a log belongs in "exclude.paths"'
    if key == "paths" and not section.get("projects") and os.path.exists(os.path.join(path, ".git")):
        return 'keeps out only the logs that lie in it; for the sessions that ran there, use "exclude.projects"'
    return ""


def _absolute(written: str, folder: str, caller: Caller) -> str:
    """Return a configured path, with the caller's variables filled in unless a file really has that name."""
    literal = caller.absolute(written, folder)
    if "$" not in literal or os.path.lexists(literal):
        return literal
    variables = {name: value for name, value in caller.environment.items() if value}
    return caller.absolute(Template(written).safe_substitute(variables), folder)


def _warning(key: str, value: str, fault: str) -> str:
    """Word a warning. The value is quoted as JSON, so that it looks as it does in the file."""
    return f'{json.dumps(value, ensure_ascii=False)} in "{key}" {fault}'


def _mask_pattern(pattern: str, warnings: list[str]) -> str:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f'"mask_patterns" takes RE2 syntax: {error.args[0].decode(errors="replace")}') from None
    if fault := pattern_fault(pattern):
        warnings.append(_warning("mask_patterns", pattern, fault))
    return pattern


def _strings(section: dict[str, Any], key: str) -> list[str]:
    values = _setting(section, key, list, [])
    if not all(isinstance(value, str) and value.strip() for value in values):
        raise ValueError(f'"{key}" must be a list of strings that are not empty')
    return values


def _source(entry: dict[str, Any], folder: str, caller: Caller, warnings: list[str]) -> Source:
    unknown = list(keys.unknown_keys(entry, keys.SOURCE_KEYS, 'an entry of "sources"'))
    warnings.extend(unknown)
    written = _setting(entry, "path", str, "").strip()
    if not written:
        raise ValueError("; ".join(['each of sources needs a "path"', *unknown]))
    path = _absolute(written, folder, caller)
    if fault := spelling_fault(written, path):
        warnings.append(_warning("sources", written, fault))
    by_suffix = None if os.path.isdir(path) else format_by_suffix(path)
    file_format = _one_of(entry.get("format") or by_suffix or "jsonl", FORMATS, "format")
    is_file = os.path.isfile(path) or by_suffix is not None
    options = {key: _setting(entry, key, str, "") for key in keys.READER_OPTIONS}
    return Source(
        name=_setting(entry, "name", str, "") or stem(path),
        kind=_one_of(entry.get("kind") or "session", KINDS, "kind"),
        format=file_format,
        path=path,
        layout=Layout() if is_file else FOLDER_LAYOUTS[file_format],
        options=tuple((key, value) for key, value in options.items() if value),
    )


def _section(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be an object")
    return {keys.normal(key): item for key, item in value.items()}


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
        meant = keys.nearest(name, choices)
        hint = f'; did you mean "{meant}"?' if meant else ""
        raise ValueError(f'"{key}" takes {", ".join(choices)}, not {value!r}{hint}')
    return name
