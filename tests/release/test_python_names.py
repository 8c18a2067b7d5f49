"""A program that imports a release's public names keeps working. They may move, if a re-export stays behind."""

import griffe
import pytest

from tests.release.programs import TODAY

PLUGIN_API = [
    "readers.base",
    "readers.database",
    "readers.log",
    "readers.shapes",
    "readers.times",
    "readers.transcript",
    "readers.values",
    "records",
    "sources.model",
]


def load(import_path, *packages):
    loader = griffe.GriffeLoader(search_paths=import_path, allow_inspection=False)
    for package in packages:
        loader.load(package, try_relative_path=False)
    loader.resolve_aliases(external=False)
    return loader.modules_collection


def breaks(old, new):
    """Describe what a user of the module `old` would miss in `new`. A constant may take another value."""
    found = [
        breakage.explain()
        for breakage in griffe.find_breaking_changes(old, new)
        if breakage.kind is not griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE
    ]
    return found + list(changed_tuples(old, new))


def changed_tuples(old, new):
    """A named tuple is also built and indexed by position, which griffe does not check."""
    for name, member in old.members.items():
        if member.is_alias or not member.is_public or name not in new.members:
            continue
        if member.is_module:
            yield from changed_tuples(member, new[name])
        elif member.is_class and "NamedTuple" in map(str, member.bases):
            before = fields(member)
            if fields(new[name])[: len(before)] != before:
                yield f"{member.path}: its fields no longer begin with {before}"


def fields(named_tuple):
    return [name for name, member in named_tuple.attributes.items() if "property" not in member.labels]


def test_the_client_and_the_plugin_api_keep_their_names_and_parameters(release):
    old = load(release.import_path, "backtrail", "backtrail_service")
    new = load(TODAY.import_path, "backtrail", "backtrail_service")
    # These two are used as programs, and other tests here pin what they offer.
    old["backtrail"].del_member("cli")
    old["backtrail"].del_member("mcp")
    assert "query" in old["backtrail.v1.logs_pb2.SearchRequest.__init__"].parameters
    modules = ["backtrail", *(f"backtrail_service.{name}" for name in PLUGIN_API)]
    assert [each for module in modules for each in breaks(old[module], new[module])] == []


FUNCTION = "def find(text, limit=1): ..."
DATACLASS = "from dataclasses import dataclass\n@dataclass\nclass Pair:\n    "
TUPLE = "from typing import NamedTuple\nclass Pair(NamedTuple):\n    "


@pytest.mark.parametrize(
    ("before", "after", "is_break"),
    [
        (FUNCTION, "def find(text, limit=1, fresh=False): ...", False),
        (FUNCTION, "from sample.moved import find", False),
        (FUNCTION, "from sample.moved import *", False),
        (FUNCTION, "from sample.moved import narrowed as find", True),
        (FUNCTION, "", True),
        (FUNCTION, "def find(words, limit=1): ...", True),
        (FUNCTION, "def find(text, limit): ...", True),
        (DATACLASS + "a: int; b: int", DATACLASS + "a: int; b: int; c: int = 0", False),
        (DATACLASS + "a: int; b: int", DATACLASS + "b: int; a: int", True),
        (TUPLE + "a: int; b: int", TUPLE + "b: int; a: int", True),
    ],
)
def test_the_comparison_tells_a_break_from_a_move_or_an_addition(tmp_path, before, after, is_break):
    def module(folder, source):
        package = tmp_path / folder / "sample"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "api.py").write_text(source)
        (package / "moved.py").write_text(f"{FUNCTION}\ndef narrowed(text): ...")
        return load([package.parent], "sample")["sample.api"]

    assert bool(breaks(module("old", before), module("new", after))) == is_break
