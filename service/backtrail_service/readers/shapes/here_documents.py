"""Files that a shell script writes from here-documents, where its text alone tells their content."""

import posixpath
import re

from backtrail_service.facts import Edit, EditKind

_PATH = r"""(?:[\w./@+-]+|'[^'\n]+'|"[^"\n$`\\]+")"""
_DELIMITER = r"""(?:\w+|'\w+'|"\w+")"""
_OUTPUT_FIRST = re.compile(rf"cat *> *(?P<path>{_PATH}) *<< *(?P<delimiter>{_DELIMITER}) *\n")
_INPUT_FIRST = re.compile(rf"cat *<< *(?P<delimiter>{_DELIMITER}) *> *(?P<path>{_PATH}) *\n")
_CHANGE_FOLDER = re.compile(rf"cd +(?!-)(?P<path>{_PATH}) *&&\s*")
_HARMLESS = re.compile(rf"(?:mkdir|chmod)(?: +{_PATH})+ *(?:&&|;|\n|\Z)\s*|\s+")
_EXPANDED = re.compile(r"[$`\\]")
_LONGEST_PATH = 4096
_QUOTES = "'\""


def written_files(script: str) -> tuple[Edit, ...]:
    """Return a write for each `cat > FILE <<'EOF'` in a script.

    A script that does more than `cd`, `mkdir` and `chmod` besides gives none: it might change the files again, and
    its exit code would not tell whether they were written.
    """
    if "<<" not in script:
        return ()
    script += "\n"
    edits = []
    folder = ""
    position = 0
    while position < len(script):
        if harmless := _HARMLESS.match(script, position):
            position = harmless.end()
        elif moved := _CHANGE_FOLDER.match(script, position):
            folder = posixpath.join(folder, moved["path"].strip(_QUOTES))
            if len(folder) > _LONGEST_PATH:
                return ()
            position = moved.end()
        elif opening := _OUTPUT_FIRST.match(script, position) or _INPUT_FIRST.match(script, position):
            delimiter = opening["delimiter"].strip(_QUOTES)
            closing = f"\n{delimiter}\n"
            end = script.find(closing, opening.end() - 1)
            content = script[opening.end() : end + 1]
            is_quoted = delimiter != opening["delimiter"]
            path = posixpath.join(folder, opening["path"].strip(_QUOTES))
            if end < 0 or path.startswith("/dev/") or (not is_quoted and _EXPANDED.search(content)):
                return ()
            edits.append(Edit(path, EditKind.WRITE, new=content))
            position = end + len(closing)
        else:
            return ()
    return tuple(edits)


def in_opening_folder(script: str, edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
    """Return a patch's edits with their paths under the folder of a `cd FOLDER &&` that opens its script."""
    moved = _CHANGE_FOLDER.match(script)
    if not moved:
        return edits
    folder = moved["path"].strip(_QUOTES)
    placed = []
    for edit in edits:
        new = posixpath.join(folder, edit.new) if edit.kind is EditKind.MOVE else edit.new
        placed.append(edit._replace(path=posixpath.join(folder, edit.path), new=new))
    return tuple(placed)
