"""How a call ended, in each agent's words. Most of them report success for a command that failed."""

import pytest

from tests.support import call_logs as logs

MAKE = {"command": "make"}
EDIT = {"path": "/work/a.py", "old_string": "x", "new_string": "y"}
UNKNOWN = ("", None)
PASSED = ("succeeded", 0)
EXITED_2 = ("failed", 2)
SUCCEEDED = ("succeeded", None)
FAILED = ("failed", None)
DECLINED = ("declined", None)
INTERRUPTED = ("interrupted", None)

ROO_FAILURE = (
    "Command executed in terminal within working directory '/work'. "
    "Command execution was not successful, inspect the cause and adjust as needed.\nExit code: 2\nOutput:\nboom"
)
ROO_EDIT = '{"path":"a.py","operation":"modified","notice":"%s"}'
CLINE_FAILURE = {"query": "make", "result": "", "error": "Command failed: Command exited with code 2", "success": False}
GOOSE_FAILURE = {"content": "boom", "structuredContent": {"exit_code": 2}, "isError": True}
ZED_FAILURE = {"is_error": False, "content": 'Command "make" failed with exit code 2.\n\n```\nboom\n```'}
CONTINUE_FAILURE = {"status": "errored", "output": [{"content": "Error (exit code 2): boom"}]}
CODEBUDDY_FAILURE = {"output": "Command: make\nStdout: boom\nStderr: (empty)\nExit Code: 2\nSignal: (none)"}
CURSOR_FAILURE = {"result": "Exit code: 2\n\nCommand output:\n\n```\nboom\n```"}
VSCODE_EDIT = {"kind": "textEditGroup", "uri": {"scheme": "file", "path": "/work/a.py"}, "edits": [[{"text": "y"}]]}

OUTCOMES = [
    (logs.pi, "bash", MAKE, {"content": "boom\n\nCommand exited with code 2", "isError": True}, EXITED_2),
    (logs.pi, "bash", MAKE, {"content": "Command exited with code 2", "isError": False}, PASSED),
    (logs.pi, "bash", MAKE, {"content": "Command aborted", "isError": True}, INTERRUPTED),
    (logs.pi, "exec", MAKE, {"content": "boom", "isError": False, "details": {"exitCode": 2}}, EXITED_2),
    (logs.pi, "exec", MAKE, {"content": "Running", "isError": False, "details": {"status": "running"}}, UNKNOWN),
    (logs.pi, "edit", EDIT, {"content": "Done", "isError": False}, SUCCEEDED),
    (logs.copilot, "bash", MAKE, {"success": True, "shellExecution": {"exitCode": 2}}, EXITED_2),
    (logs.copilot, "bash", MAKE, {"success": True, "result": {"content": "x\n<exited with exit code 2>"}}, EXITED_2),
    (logs.copilot, "bash", MAKE, {"success": True, "result": {"content": "started"}}, UNKNOWN),
    (logs.copilot, "view", EDIT, {"success": True, "result": {"content": "<exited with exit code 2>"}}, SUCCEEDED),
    (logs.copilot, "edit", EDIT, {"success": False, "error": {"code": "denied"}}, DECLINED),
    (logs.amp, "Bash", MAKE, {"status": "done", "result": {"output": "boom", "exitCode": 2}}, EXITED_2),
    (logs.amp, "Bash", MAKE, {"status": "done", "result": {"output": "", "exitCode": -1}}, UNKNOWN),
    (logs.amp, "edit_file", EDIT, {"status": "rejected-by-user"}, DECLINED),
    (logs.cline, "run_commands", {"commands": ["make"]}, {"content": [CLINE_FAILURE]}, EXITED_2),
    (logs.cline, "editor", EDIT, {"content": {"query": "edit", "result": "Edited", "success": True}}, SUCCEEDED),
    (logs.task, "execute_command", MAKE, {"content": ROO_FAILURE}, EXITED_2),
    (logs.task, "execute_command", MAKE, {"content": "Command executed.\nOutput:\nboom"}, UNKNOWN),
    (logs.task, "read_file", EDIT, {"content": ROO_FAILURE}, UNKNOWN),
    (logs.task, "apply_diff", EDIT, {"content": ROO_EDIT % "Go on."}, SUCCEEDED),
    (logs.task, "apply_diff", EDIT, {"content": ROO_EDIT % "But unable to apply all diff parts"}, UNKNOWN),
    (logs.task, "write_to_file", EDIT, {"content": "The user denied this operation."}, DECLINED),
    (logs.generic, "bash", MAKE, {"content": "boom", "is_error": True}, FAILED),
    (logs.generic, "bash", MAKE, {"content": "boom", "is_error": False}, UNKNOWN),
    (logs.goose, "shell", MAKE, {"status": "success", "value": GOOSE_FAILURE}, EXITED_2),
    (logs.goose, "developer__shell", MAKE, {"status": "success", "value": "boom"}, UNKNOWN),
    (logs.goose, "edit", EDIT, {"status": "success", "value": "The user has declined to run this tool."}, DECLINED),
    (logs.hermes, "terminal", MAKE, {"output": "boom", "exit_code": 2, "error": None}, EXITED_2),
    (logs.hermes, "terminal", MAKE, {"output": "Background process started", "pid": 7, "exit_code": 0}, UNKNOWN),
    (logs.hermes, "terminal", MAKE, {"output": "", "exit_code": -1, "status": "blocked"}, DECLINED),
    (logs.hermes, "patch", EDIT, {"success": False, "error": "No match"}, FAILED),
    (logs.zed, "terminal", MAKE, ZED_FAILURE, EXITED_2),
    (logs.zed, "terminal", MAKE, {"is_error": False, "content": "```\nfine\n```"}, PASSED),
    (logs.zed, "terminal", MAKE, {"is_error": False, "content": 'Command "make" timed out.'}, UNKNOWN),
    (logs.continue_, "Bash", MAKE, CONTINUE_FAILURE, EXITED_2),
    (logs.continue_, "Bash", MAKE, {"status": "done", "output": [{"content": "boom"}]}, UNKNOWN),
    (logs.kimi_cli, "Shell", MAKE, {"is_error": True, "message": "Command failed with exit code: 2."}, EXITED_2),
    (logs.kimi_cli, "Shell", MAKE, {"is_error": False, "message": "Background task started"}, UNKNOWN),
    (logs.kimi_code, "Bash", MAKE, {"output": "fine"}, PASSED),
    (logs.kimi_code, "Edit", EDIT, {"output": 'Tool "Edit" was not run because of you.', "isError": True}, DECLINED),
    (logs.dsh, "bash", MAKE, {"content": "boom\n[exit code: 2]", "isError": False}, EXITED_2),
    (logs.dsh, "bash", MAKE, {"content": "[exit code: 2]\nwas printed", "isError": False}, PASSED),
    (logs.dsh, "bash", MAKE, {"content": "started background job bash-1", "isError": False}, UNKNOWN),
    (logs.dsh, "edit", EDIT, {"content": "No match", "isError": True}, FAILED),
    (logs.codebuddy, "Bash", MAKE, CODEBUDDY_FAILURE, EXITED_2),
    (logs.codebuddy, "Edit", EDIT, {"output": "Successfully replaced 1 occurrence"}, SUCCEEDED),
    (logs.cursor_ide, "run_terminal_cmd", MAKE, {"status": "completed", "result": {"exitCodeV2": 2}}, EXITED_2),
    (logs.cursor_ide, "run_terminal_cmd", MAKE, {"status": "completed", "result": {"output": "boom"}}, UNKNOWN),
    (logs.cursor_ide, "search_replace", EDIT, {"status": "completed", "userDecision": "rejected"}, DECLINED),
    (logs.cursor_cli, "Shell", MAKE, CURSOR_FAILURE, EXITED_2),
    (logs.vscode, "run_in_terminal", MAKE, {"shown": {"terminalCommandState": {"exitCode": 2}}}, EXITED_2),
    (logs.vscode, "copilot_replaceString", EDIT, {"after": [VSCODE_EDIT]}, SUCCEEDED),
    (logs.vscode, "copilot_replaceString", EDIT, {}, UNKNOWN),
]

HEADERS = [
    (logs.task, "execute_command", {"content": ROO_FAILURE}),
    (logs.zed, "terminal", ZED_FAILURE),
    (logs.continue_, "Bash", CONTINUE_FAILURE),
    (logs.codebuddy, "Bash", CODEBUDDY_FAILURE),
    (logs.cursor_cli, "Shell", CURSOR_FAILURE),
    (logs.hermes, "terminal", {"output": "boom", "exit_code": 2}),
    (logs.amp, "Bash", {"status": "done", "result": {"output": "boom", "exitCode": 2}}),
]


@pytest.mark.parametrize(("lay", "tool", "arguments", "result", "expected"), OUTCOMES)
def test_a_call_has_the_outcome_that_its_log_tells(home, lay, tool, arguments, result, expected):
    lay(home, tool, arguments, result)
    status, exit_code = expected
    (call,) = (record for record in home.records() if record.part == "tool_call")
    assert call.status == status
    assert (call.exit_code if call.HasField("exit_code") else None) == exit_code


@pytest.mark.parametrize(("lay", "tool", "result"), HEADERS)
def test_a_commands_output_begins_after_the_harnesss_header(home, lay, tool, result):
    lay(home, tool, MAKE, result)
    (record,) = (record for record in home.records() if record.part == "tool_result")
    assert record.text[record.output_start :].startswith("boom")


def test_a_result_that_is_appended_later_is_still_known_for_a_commands(home):
    logs.dsh(home, "bash", MAKE, {"content": "[exit code: 2]"})
    path = home.path / ".dsh/sessions/p/s/session.jsonl"
    *earlier, result = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(earlier))
    assert [record.status for record in home.records()] == [""]
    home.append(path, result)
    assert [record.exit_code for record in home.records()] == [2, 2]
