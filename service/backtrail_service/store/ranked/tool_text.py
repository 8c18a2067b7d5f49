"""What the ranked index takes from tool calls and their output: the little that people remember of them."""

from itertools import islice

from backtrail_service.matching.complaints import complaints
from backtrail_service.matching.identifiers import identifiers_in
from backtrail_service.matching.visible import without_escapes
from backtrail_service.records import Part
from backtrail_service.redaction.masking import Masker
from backtrail_service.store import call_facts
from backtrail_service.store.ranked.documents import ToolDocument

_COMMAND_CHARACTERS = 500
"""What follows is mostly a script or a file that the command writes."""
_CHARACTERS_AT_EACH_END = 20_000
_MOST_ERROR_LINES = 20
_LINE_CHARACTERS = 300
_LAST_CHARACTERS = 300
_MOST_IDENTIFIERS = 200


def tool_text(document: ToolDocument, masker: Masker) -> str:
    """Return a call's command and files, or the telling parts of a failed result. All is masked before it is cut."""
    if document.part is Part.TOOL_CALL:
        command = call_facts.decode(document.facts, document.text.decode()).command if document.text else ""
        return f"{masker.mask(command)[:_COMMAND_CHARACTERS]}\n{masker.mask(document.files)}"
    output = without_escapes(masker.mask_bytes(document.text)).decode(errors="replace")
    return _telling_parts(output[call_facts.header_of(document.facts) :])


def _telling_parts(output: str) -> str:
    """Return a failed output's error lines, its identifiers, and its end, where most programs say why they stop."""
    if len(output) > 2 * _CHARACTERS_AT_EACH_END:
        output = f"{output[:_CHARACTERS_AT_EACH_END]}\n{output[-_CHARACTERS_AT_EACH_END:]}"
    error_lines = [line[:_LINE_CHARACTERS] for line in islice(complaints(output.encode()), _MOST_ERROR_LINES)]
    identifiers = identifiers_in(output)
    if len(identifiers) > _MOST_IDENTIFIERS:
        half = _MOST_IDENTIFIERS // 2
        identifiers = identifiers[:half] + identifiers[-half:]
    return "\n".join((*error_lines, *identifiers, output[-_LAST_CHARACTERS:]))
