"""What a message of Cline's extension or its forks says. Older tasks spell tools and their results as text."""

import re
from collections.abc import Iterator

from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces, join_text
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
    pieces: list[Piece] = []
    awaited: str | None = None  # the tool whose heading stood in a block of its own
    for block in content if isinstance(content, list) else [content]:
        for piece in content_pieces(block):
            text = piece.text
            if piece.part is Part.TOOL_RESULT:
                pieces += _result_pieces(text, piece.call_id, piece.tool)
            elif heading := _RESULT_HEADING.match(text):
                output = text[heading.end() :]
                awaited = None if output else heading[1]
                pieces += _result_pieces(output, "", heading[1]) if output else []
            elif text.lstrip().startswith("<environment_details>"):
                pieces.append(Piece(Part.INJECTED, text))
            elif awaited:
                pieces += _result_pieces(text, "", awaited)
                awaited = None
            elif text.lstrip().startswith(_SUMMARY_OPENING):
                pieces.append(Piece(Part.SUMMARY, text))
            elif text.lstrip().startswith(_NOTICES) and not _OWN_WORDS.find(text):
                pieces.append(Piece(Part.INJECTED, text))
            else:
                pieces += _OWN_WORDS.split(text)
    return join_text(pieces)


def reply_pieces(content: object) -> list[Piece]:
    pieces: list[Piece] = []
    for block in content if isinstance(content, list) else [content]:
        call = as_row(block)
        if call.get("type") == "tool_use" and isinstance(call.get("input"), dict):
            pieces += _call_pieces(as_text(call.get("name")), call["input"], call.get("id"))
            continue
        for piece in content_pieces(block):
            pieces += _xml_pieces(piece.text) if piece.part is Part.MESSAGE else [piece]
    return join_text(pieces)


def _result_pieces(text: str, call_id: str, tool: str) -> list[Piece]:
    """What the user answers to a question or a refused call comes back inside its result."""
    if found := _OWN_WORDS.find(text):
        before, words, after = found
        # A file that was read may hold the same tags, but not after the harness's announcement.
        is_announced = "user" in before.rpartition("\n")[2].lower().split()
        is_answer = tool in ("", *SPEAKING_TOOLS) and (not before or _RESULT_HEADING.fullmatch(before))
        if (is_announced or is_answer) and not text.lstrip().startswith("<task>"):
            return [tool_result(f"{before}\n{after}".strip(), call_id, tool), Piece(Part.MESSAGE, words)]
    return [tool_result(text, call_id, tool)]


def _call_pieces(tool: str, arguments: Row, call_id: object = "") -> list[Piece]:
    spoken = SPEAKING_TOOLS.get(tool)
    call = tool_call(tool, {name: value for name, value in arguments.items() if name != spoken}, call_id)
    if several := arguments.get("args") or arguments.get("files"):
        listed = [as_text(as_row(file).get("path")) for file in several] if isinstance(several, list) else []
        call.files = tuple(filter(None, listed or _NESTED_PATH.findall(as_text(several)))) or call.files
        call.edits = bool(call.files) and tool != "read_file"
    return [Piece(Part.MESSAGE, flatten(arguments.get(spoken))), call] if spoken else [call]


def _xml_pieces(text: str) -> Iterator[Piece]:
    position = 0
    while opening := _XML_OPENING.search(text, position):
        name = opening[1] or opening[2]
        end = text.find(f"</{name}>", opening.end())
        if end < 0:  # the reply was cut off
            break
        yield Piece(Part.MESSAGE, text[position : opening.start()].strip())
        body, position = text[opening.end() : end], end + len(f"</{name}>")
        yield from [Piece(Part.REASONING, body.strip())] if opening[1] else _call_pieces(name, _xml_arguments(body))
    yield Piece(Part.MESSAGE, text[position:].strip() if position else text)


def _xml_arguments(body: str) -> Row:
    arguments: Row = {}
    position = 0
    while opening := _XML_ARGUMENT.match(body, position):
        name = opening[1]
        # A file's content may hold its own closing tag.
        end = (body.rfind if name in ("content", "diff") else body.find)(f"</{name}>", opening.end())
        if end < 0 or name in arguments:
            break
        arguments[name], position = body[opening.end() : end].strip(), end + len(f"</{name}>")
    if rest := body[position:].strip():
        arguments["text"] = rest
    return arguments
