"""Setting apart what backtrail's own hooks told an agent, in whichever message the agent has logged it."""

from dataclasses import replace

from backtrail.fencing import HOOK_OPENING, HOOK_TEXT
from backtrail_service.records import Part, Piece


def with_hook_text_apart(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces with hooks' text moved into a last one, which is an echo."""
    if len(pieces) == 1 and pieces[0].part is Part.TOOL_RESULT:  # as most user rows are
        return pieces
    kept = []
    recalled = []
    for piece in pieces:
        is_prose = piece.part in (Part.MESSAGE, Part.INJECTED)
        found = list(HOOK_TEXT.finditer(piece.text)) if is_prose and HOOK_OPENING in piece.text else []
        if not found:
            kept.append(piece)
            continue
        recalled += [each[0] for each in found]
        if rest := HOOK_TEXT.sub("", piece.text).strip():
            kept.append(replace(piece, text=rest))
    if not recalled:
        return pieces
    return [*kept, Piece(Part.INJECTED, "\n".join(recalled), echo=True)]
