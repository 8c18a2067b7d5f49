"""What a daemon's caller cannot time or enumerate: races with an agent, and JSON in any layout."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail_service.wiring import files
from backtrail_service.wiring.editing import Editor
from backtrail_service.wiring.json_document import JsonDocument
from backtrail_service.wiring.model import Entry, Target
from backtrail_service.wiring.receipt import FileRecord, Receipt
from backtrail_service.wiring.updating import Updater

SERVER = Entry("server", ("a", "own"), {"args": ["mcp"]})
HOOK = Entry("hook", ("b",), "own", marker="own")

gaps = st.sampled_from(["", "", " ", "\n", "\n\t", " \r\n  ", " /* ], */", ' // "}, \n'])


@st.composite
def written(draw, value):
    """Return the value as JSON with any white space, comments and trailing commas."""
    if isinstance(value, dict):
        members = [f'"{key}"{draw(gaps)}:{draw(gaps)}{draw(written(item))}' for key, item in value.items()]
    elif isinstance(value, list):
        members = [draw(written(item)) for item in value]
    else:
        return json.dumps(value)
    inside = ",".join(draw(gaps) + member + draw(gaps) for member in members)
    if members and draw(st.booleans()):
        inside += ","
    inside += draw(gaps)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


leaves = st.sampled_from([1, None, "//,]", [], {}])
settings = st.fixed_dictionaries(
    {}, optional={"a": st.dictionaries(st.just("x"), leaves), "b": st.lists(leaves, max_size=2), "c": leaves}
)


@pytest.mark.slow
@given(settings, st.data())
def test_entries_go_into_any_layout_and_come_out_without_a_trace(value, data):
    text = data.draw(gaps) + data.draw(written(value)) + data.draw(gaps)
    document = JsonDocument(text)
    editor = Editor(document, FileRecord(path="", format="json"), "agent")

    editor.apply(Target("", "json", [SERVER, HOOK]))
    assert document.value == value | {
        "a": value.get("a", {}) | {"own": SERVER.value},
        "b": [*value.get("b", []), "own"],
    }
    editor.apply(Target("", "json", []))
    assert document.text == text


@given(st.lists(leaves, min_size=1, max_size=3), st.data())
def test_an_item_comes_out_of_any_place_and_the_comments_stay(items, data):
    text = data.draw(written(items))
    index = data.draw(st.integers(0, len(items) - 1))
    document = JsonDocument(text)

    document.remove((index,))

    assert document.value == items[:index] + items[index + 1 :]
    assert items[index] in ([], {}) or document.text.count("/* ") == text.count("/* ")


def test_what_an_agent_writes_during_an_edit_is_kept(tmp_path, monkeypatch):
    path = tmp_path / "state.json"
    path.write_text('{"n": 1}')
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text('{"n": 2}'))

    Updater(Receipt(), dry_run=False).update("agent", Target(str(path), "json", [SERVER]))

    assert json.loads(path.read_text()) == {"n": 2, "a": {"own": SERVER.value}}
    assert os.listdir(tmp_path) == ["state.json"]


def test_a_file_is_not_written_while_its_agent_holds_the_lock(tmp_path, monkeypatch):
    lock = tmp_path / "state.json.lock"
    lock.mkdir()
    monkeypatch.setattr(files, "_LOCK_WAIT_S", 0.01)
    target = Target(str(tmp_path / "state.json"), "json", [SERVER], lock=str(lock))

    report = Updater(Receipt(), dry_run=False).update("agent", target)

    assert report.notes == [f"its agent holds {lock}"]
    assert os.listdir(tmp_path) == [lock.name]
