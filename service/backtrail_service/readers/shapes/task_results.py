"""How the tool calls of Cline's extension and its forks ended. Only their results' wording tells."""

from backtrail_service.readers.shapes.outcomes import (
    DECLINED,
    EXIT_CODE,
    FAILED,
    OUTPUT,
    SUCCEEDED,
    Phrase,
    opening,
)

_OUTPUT_HEADING = rf"(?:\s*Output:\n)?{OUTPUT}"
_ANY_TOOL = (
    opening(r'The user denied this operation|\{"status":"denied"', DECLINED),
    opening(r"Skipping tool .{0,500}due to user rejecting|Tool was interrupted and not executed", DECLINED),
    opening(rf"The tool execution failed with the following error:\n(?:<error>\n)?{OUTPUT}", FAILED),
    opening(r'\{"status":"error","(?:message|type)"', FAILED),
)
_COMMAND = (
    opening(
        r"Command executed in [^\n]{0,4200}?\. (?:Command execution was not successful[^\n]*\n)?"
        rf"Exit code: {EXIT_CODE}{_OUTPUT_HEADING}"
    ),
    opening(rf"Command executed in [^\n]{{0,4200}}?\. Process terminated by signal [^\n]*{_OUTPUT_HEADING}", FAILED),
    opening(rf"Command (?:failed with |executed successfully \()exit code {EXIT_CODE}\)?\.{_OUTPUT_HEADING}"),
    opening(rf"Command executed\.{_OUTPUT_HEADING}"),  # said of a command that failed, too
)
_EDIT = (
    opening(r"The content was successfully saved to |Changes successfully applied to ", SUCCEEDED),
    opening(r"Successfully applied patch", SUCCEEDED),
    # Roo's report, unless it says that some of the blocks did not fit.
    opening(r'\{"path":"[^\n]{0,4200}?","operation":"(?:created|modified)"(?![\s\S]*unable to apply)', SUCCEEDED),
    opening(
        r"<file_write_result>\s*<path>[^\n<]*</path>\s*<operation>(?:created|modified)<(?![\s\S]*unable to apply)",
        SUCCEEDED,
    ),
    opening(r"Unable to apply diff to file|<error_details>", FAILED),
)
_EDITING_TOOLS = (
    *("write_to_file", "replace_in_file", "apply_diff", "apply_patch", "insert_content"),
    *("edit", "edit_file", "search_replace", "search_and_replace"),
)


def phrases_for(tool: str) -> tuple[Phrase, ...]:
    """Return the phrases that can tell how a call of this tool ended."""
    if tool == "execute_command":
        return _COMMAND + _ANY_TOOL
    if tool in _EDITING_TOOLS:
        return _EDIT + _ANY_TOOL
    return _ANY_TOOL
