"""What a tool call did comes back from the store as its reader gave it."""

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.shapes.tools import tool_call
from backtrail_service.store import call_facts

PATCH = """*** Begin Patch
*** Update File: a.py
*** Move to: b.py
@@
-x = 1
+x = 2
*** Add File: c.py
+y = 1
*** Delete File: d.py
*** End Patch"""


def stored(piece):
    return call_facts.decode(call_facts.encode(piece), piece.text.encode(errors="replace").decode())


def test_an_edit_is_stored_as_places_in_its_calls_text():
    call = tool_call("Edit", {"file_path": "é\ud83d.py", "old_string": "wick = 1", "new_string": "wick = 2"})
    assert "wick" not in call_facts.encode(call)
    assert stored(call).changes == (Edit("é?.py", EditKind.REPLACE, "wick = 1", "wick = 2"),)


def test_a_command_that_its_text_spells_otherwise_is_stored_whole():
    call = tool_call("shell", {"command": ["grep", "two words"], "workdir": "/srv"})
    assert stored(call).command == "grep 'two words'"
    assert stored(call).workdir == "/srv"


def test_a_patch_gives_an_edit_for_each_file():
    assert stored(tool_call("apply_patch", PATCH)).changes == (
        Edit("a.py", EditKind.PATCH, new="@@\n-x = 1\n+x = 2\n"),
        Edit("a.py", EditKind.MOVE, new="b.py"),
        Edit("c.py", EditKind.CREATE_BY_PATCH, new="+y = 1\n"),
        Edit("d.py", EditKind.DELETE),
    )
