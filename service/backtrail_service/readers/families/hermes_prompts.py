"""What Hermes Agent writes into a user's turn, and where it puts what the user says in the middle of one."""

import re

from backtrail_service.readers.shapes.blocks import join_text
from backtrail_service.readers.shapes.harness_text import HarnessText
from backtrail_service.records import Part, Piece

SUMMARY_OPENINGS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")

_HARNESS = HarnessText(
    notices=(
        "[ASYNC DELEGATION",
        "[Background process ",
        "[Continuing toward ",
        "[Session was just handed off",
        "[USER INITIATED SKILLS RELOAD",
        "[Your active task list was preserved",
        "You just executed tool calls but returned an empty response.",
        "You've reached the maximum number of tool-calling iterations allowed.",
    )
)
_NOTICE = re.compile(r"\[(SYSTEM|System|IMPORTANT): .*\]", re.DOTALL)
# A note that stands before the user's words, in a paragraph of its own.
_LEADING_NOTE = re.compile(
    r"\[(?:System note:|Note: model was just switched|Replying to|The user (?:sent|attached) (?!a voice))"
    r".*?\](?:\n\n+|\s*\Z)",
    re.DOTALL,
)
_SUMMARY_END = re.compile(r"^--- END OF CONTEXT SUMMARY .*---$", re.MULTILINE)
_SKILL = re.compile(
    r'\[(?:IMPORTANT|SYSTEM): The user has invoked the "/?(?P<name>[^"\n]+)"(?P<bundle>[a-z ]* bundle)?'
)
_SKILL_INSTRUCTION = "The user has provided the following instruction alongside the skill invocation: "
_STEER_START = "\n\n[OUT-OF-BAND USER MESSAGE"
_STEER_END = "[/OUT-OF-BAND USER MESSAGE]"


def set_apart(pieces: list[Piece]) -> list[Piece]:
    """Return the pieces of a user's turn, with only what the user typed left as the message."""
    split: list[Piece] = []
    for piece in pieces:
        split += _split(piece.text) if piece.part is Part.MESSAGE else [piece]
    return _HARNESS.set_apart(join_text(split))


def steering(tool_output: str) -> str:
    """Return what the user typed while a tool ran, which Hermes appends to the tool's output."""
    _, start, marked = tool_output.rstrip().rpartition(_STEER_START)
    if not start or not marked.endswith(_STEER_END):
        return ""
    return marked.removesuffix(_STEER_END).partition("\n")[2].strip()


def _split(text: str) -> list[Piece]:
    """Return a prompt's text as the user's words, a summary and the harness's notes."""
    if text.startswith(SUMMARY_OPENINGS):
        end = _SUMMARY_END.search(text)
        after = text[end.end() :].strip() if end else ""
        if end and after:  # the summary was merged into the next prompt
            return [Piece(Part.SUMMARY, text[: end.end()]), Piece(Part.MESSAGE, after)]
        return [Piece(Part.SUMMARY, text)]
    start = 0
    while note := _LEADING_NOTE.match(text, start):
        start = note.end()
    notes = Piece(Part.INJECTED, text[:start].strip())
    rest = text[start:]
    if skill := _SKILL.match(rest):
        command = f"/{skill['name']} {_instruction(rest, is_bundle=bool(skill['bundle']))}"
        return [Piece(Part.MESSAGE, command.strip()), notes, Piece(Part.INJECTED, rest)]
    part = Part.INJECTED if _NOTICE.fullmatch(rest) else Part.MESSAGE
    return [Piece(part, rest), notes]


def _instruction(expansion: str, is_bundle: bool) -> str:
    """Return the words after a skill's command. They precede the skills of a bundle, and follow a single one."""
    if is_bundle:
        before_skills = expansion.partition("\n\n[Loaded as part of the ")[0]
        return before_skills.partition("\nUser instruction: ")[2]
    _, marker, instruction = expansion.rpartition(_SKILL_INSTRUCTION)
    return instruction.partition("\n\n[Runtime note:")[0] if marker else ""
