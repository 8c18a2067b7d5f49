"""What a message of Cline's extension or its forks says. Older tasks spell tools and their results as text."""

import re
from collections.abc import Iterator

from backtrail_service.readers.shapes.blocks import Wrappers, as_blocks, content_pieces, join_text
from backtrail_service.readers.shapes.tagged import OwnWords
from backtrail_service.readers.shapes.tools import flatten, tool_call, tool_result
from backtrail_service.readers.values import Row, as_row, as_text
from backtrail_service.records import Part, Piece

# The tools through which the model speaks to the user and then waits, with the argument that holds its words.
SPEAKING_TOOLS = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
}
_XML_TOOLS = (
    *SPEAKING_TOOLS,
    *("read_file", "write_to_file", "replace_in_file", "apply_diff", "apply_patch", "edit_file", "delete_file"),
    *("insert_content", "search_and_replace", "search_files", "list_files", "list_code_definition_names"),
    *("codebase_search", "execute_command", "browser_action", "inspect_site", "web_fetch", "web_search"),
    *("use_mcp_tool", "access_mcp_resource", "load_mcp_documentation", "fetch_instructions", "run_slash_command"),
    *("new_task", "new_rule", "switch_mode", "update_todo_list", "summarize_task", "condense", "generate_image"),
)
_XML_OPENING = re.compile(rf"<(thinking)>|<({'|'.join(_XML_TOOLS)})>(?=\s*<)")
_XML_ARGUMENT = re.compile(r"\s*<([a-z_]+)>")
_NESTED_PATH = re.compile(r"<path>([^<\n]+)</path>")
_RESULT_HEADING = re.compile(r"\[([a-z_]+)\b.{0,4000}?\] Result:\s*", re.DOTALL)
_NOTICES = (
    *("[ERROR]", "[TASK RESUMPTION]", "[NOTE]", "[Response interrupted", "Task was interrupted", "Skipping tool"),
    *("Tool [", "# TODO LIST", "# task_progress", "# Todo List", "[[NOTE]", "The user denied this operation."),
    *("(The user did not provide a new message", "The tool execution failed with the following error:"),
)
_CONTEXT = Wrappers(
    *("environment_details", "explicit_instructions", "hook_context", "system-reminder"),
    # What an @-mention or a slash command attaches.
    *("(?:file|folder|url)_content", "workspace_diagnostics", "terminal_output", "git_(?:working_state|commit)"),
    "command(?= name=)",
)
_SUMMARY_OPENING = "This session is being continued from a previous conversation"
_OWN_WORDS = OwnWords("task", "feedback", "answer", "user_message", otherwise=_CONTEXT)


def prompt_pieces(content: object) -> list[Piece]:
    """Return the pieces of a user's turn: what was typed, tool results, and the harness's context."""
    pieces: list[Piece] = []
    awaited: str | None = None  # the tool whose heading stood in a block of its own
    for block in as_blocks(content):
        for piece in content_pieces(block):
            text = piece.text
            if piece.part is Part.TOOL_RESULT:
                pieces += _result_pieces(text, piece.call_id, piece.tool)
            elif heading := _RESULT_HEADING.match(text):
                output = text[heading.end() :]
                if output:
                    pieces += _result_pieces(output, call_id="", tool=heading[1])
                    awaited = None
                else:
                    awaited = heading[1]
            elif text.lstrip().startswith("<environment_details>"):
                pieces.append(Piece(Part.INJECTED, text))
            elif awaited:
                pieces += _result_pieces(text, call_id="", tool=awaited)
                awaited = None
            elif text.lstrip().startswith(_SUMMARY_OPENING):
                pieces.append(Piece(Part.SUMMARY, text))
            elif text.lstrip().startswith(_NOTICES) and not _OWN_WORDS.find(text):
                pieces.append(Piece(Part.INJECTED, text))
            else:
                pieces += _OWN_WORDS.split(text)
    return join_text(pieces)


def reply_pieces(content: object) -> list[Piece]:
    """Return the pieces of a reply, whose calls are blocks or XML within its text."""
    pieces: list[Piece] = []
    for block in as_blocks(content):
        call = as_row(block)
        if call.get("type") == "tool_use" and isinstance(call.get("input"), dict):
            pieces += _call_pieces(as_text(call.get("name")), call["input"], call.get("id"))
            continue
        for piece in content_pieces(block):
            pieces += _xml_pieces(piece.text) if piece.part is Part.MESSAGE else [piece]
    return join_text(pieces)


def _result_pieces(text: str, call_id: str, tool: str) -> list[Piece]:
    """Return a tool's result, and apart from it any words of the user's.

    What the user answers to a question or a refused call comes back inside its result.
    """
    if found := _OWN_WORDS.find(text):
        before, words, after = found
        # A file that was read may hold the same tags, but not after the harness's announcement.
        last_line_before = before.rpartition("\n")[2]
        is_announced = "user" in last_line_before.lower().split()
        is_answer = tool in ("", *SPEAKING_TOOLS) and (not before or _RESULT_HEADING.fullmatch(before))
        if (is_announced or is_answer) and not text.lstrip().startswith("<task>"):
            return [tool_result(f"{before}\n{after}".strip(), call_id, tool), Piece(Part.MESSAGE, words)]
    return [tool_result(text, call_id, tool)]


def _call_pieces(tool: str, arguments: Row, call_id: object = "") -> list[Piece]:
    """Return a call, after what it says to the user if it is one of `SPEAKING_TOOLS`."""
    spoken = SPEAKING_TOOLS.get(tool)
    call = tool_call(tool, {name: value for name, value in arguments.items() if name != spoken}, call_id)
    if several := arguments.get("args") or arguments.get("files"):
        call.files = _listed_paths(several) or call.files
        call.edits = bool(call.files) and tool != "read_file"
    if tool == "ask_followup_question":
        call.question = flatten(arguments.get("question"))
    return [Piece(Part.MESSAGE, flatten(arguments.get(spoken))), call] if spoken else [call]


def _listed_paths(files: object) -> tuple[str, ...]:
    """Return the paths of a call on several files, which lists them as objects or as XML."""
    if isinstance(files, list):
        paths = [as_text(as_row(file).get("path")) for file in files]
        return tuple(path for path in paths if path)
    return tuple(_NESTED_PATH.findall(as_text(files)))


def _xml_pieces(text: str) -> Iterator[Piece]:
    """Yield the text, the thoughts and the calls of a reply that spells them as XML."""
    position = 0
    while opening := _XML_OPENING.search(text, position):
        name = opening[1] or opening[2]
        end = text.find(f"</{name}>", opening.end())
        if end < 0:  # the reply was cut off
            break
        yield Piece(Part.MESSAGE, text[position : opening.start()].strip())
        body = text[opening.end() : end]
        position = end + len(f"</{name}>")
        if name == "thinking":
            yield Piece(Part.REASONING, body.strip())
        else:
            yield from _call_pieces(name, _xml_arguments(body))
    yield Piece(Part.MESSAGE, text[position:].strip() if position else text)


def _xml_arguments(body: str) -> Row:
    arguments: Row = {}
    position = 0
    while opening := _XML_ARGUMENT.match(body, position):
        name = opening[1]
        # A file's content may hold its own closing tag.
        find = body.rfind if name in ("content", "diff") else body.find
        end = find(f"</{name}>", opening.end())
        if end < 0 or name in arguments:
            break
        arguments[name] = body[opening.end() : end].strip()
        position = end + len(f"</{name}>")
    if rest := body[position:].strip():
        arguments["text"] = rest
    return arguments
