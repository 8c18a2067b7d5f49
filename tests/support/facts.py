"""Asking a home what its readers told of calls and states."""


def call_outcomes(home):
    """The status and the exit code of every tool call."""
    calls = [record for record in home.records() if record.part == "tool_call"]
    return [(call.status, call.exit_code if call.HasField("exit_code") else None) for call in calls]


def outputs(home):
    """Every tool result, without the harness's header."""
    return [record.text[record.output_start :] for record in home.records() if record.part == "tool_result"]


def standing(home, session):
    """A session's state and its detail."""
    (found,) = home.client.now(sessions=session, fresh=True)
    return found.state, found.state_detail
