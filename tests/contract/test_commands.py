"""Commands with their outcomes: listed, in the timeline, and in previews."""

import json

import pytest

from tests.support.logs import CLAUDE, CODEX, at, claude, claude_reply, codex, codex_header, tool_result, tool_use


def ran(command, exit_code=0, output="done"):
    """A call and its result, of which there is none for the exit code None."""
    if exit_code is None:
        return "Bash", {"command": command}, None
    return "Bash", {"command": command}, (f"Exit code {exit_code}\n{output}" if exit_code else output, bool(exit_code))


def edited(path, is_refused=False):
    return "Edit", {"file_path": path, "old_string": "a", "new_string": "b"}, ("said the tool", is_refused)


def write_session(home, *steps):
    """Step `n` is at second `n + 1`."""
    rows = [claude("user", "u", "Mend the till")]
    for number, (tool, arguments, result) in enumerate(steps):
        rows.append(claude_reply(f"a{number}", [tool_use(f"c{number}", tool, **arguments)], number + 1))
        if result:
            output, is_error = result
            block = tool_result(f"c{number}", output) | {"is_error": is_error}
            rows.append(claude("user", f"r{number}", [block], number + 1))
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)


def commands(engine, text="", **options):
    return list(engine.client.commands(text, fresh=True, **options))


@pytest.fixture
def mended(home):
    write_session(
        home,
        ran("make lint", 1),
        *[ran("make test", 2, "collecting\nKeyError: 'vat'\nmake: *** stopped")] * 14,
        edited("/work/shop/wrong.py", is_refused=True),
        edited("till.py"),
        ran("backtrail search vat"),
        ran("pip install vat"),
        ran("make test"),
        ran("git commit -qam 'Add VAT'"),
        ran("git commit -m 'Nothing new'", 1),
        ran("sleep 100", None),
    )


def test_commands_come_newest_first_with_what_the_log_tells(engine, mended):
    answer = engine.json("commands", "--limit", "3")
    assert [(row["command"], row["exit_code"], row["status"]) for row in answer["commands"]] == [
        ("sleep 100", None, "unknown"),
        ("git commit -m 'Nothing new'", 1, "failed"),
        ("git commit -qam 'Add VAT'", 0, "succeeded"),
    ]
    assert answer["commands"][0]["session"] == "s1"
    assert answer["truncated"] is True


def test_a_failure_cites_what_was_done_until_it_passed_even_past_the_period(engine, mended):
    failure, *_ = commands(engine, "MAKE TEST", failed=True, until=at(5))
    assert failure.runs == 3
    assert failure.error == "KeyError: 'vat'"
    assert [(step.command, step.files) for step in failure.fixed_by] == [
        ("", ["/work/shop/till.py"]),
        ("pip install vat", []),
    ]
    (edit,) = engine.client.open(failure.fixed_by[0].pointer)
    assert edit.meta["files"] == "till.py"
    (success,) = engine.client.open(failure.passed_at)
    assert success.status == "succeeded"


def test_a_failure_that_never_passed_has_no_fix(engine, mended):
    (failure,) = commands(engine, "lint")
    assert failure.passed_at == ""
    assert failure.fixed_by == []


def test_a_limit_hides_neither_the_size_of_a_loop_nor_what_came_before_it(engine, mended):
    assert [run.runs for run in commands(engine, failed=True, limit=2)] == [1, 14]
    shown = engine.run("commands", "make", "--failed", "--limit", "2").stdout
    assert "exit 2       ×14  make test" in shown
    assert "edited /work/shop/till.py" in shown
    assert "make lint" in shown


def test_calls_to_backtrail_are_listed_only_on_request(engine, mended):
    assert commands(engine, "backtrail") == []
    assert len(commands(engine, "backtrail", echoes=True)) == 1


def test_text_can_be_kept_from_matching_inside_a_secret(home, engine):
    write_session(home, ran("echo hunter"), *[ran("login password=hunter2222")] * 3)
    inside = ["login password=***"] if engine.keeps_secrets else []
    assert [run.command for run in commands(engine, "hunter2", limit=1)] == inside
    assert commands(engine, "hunter2", outside_secrets=True) == []
    found = engine.client.commands("hunter", outside_secrets=True, limit=1)
    assert [run.command for run in found] == ["echo hunter"]
    assert not found.summary.truncated


def test_a_turn_lists_its_commits_its_failures_and_only_the_edits_that_were_applied(engine, mended):
    (session,) = engine.json("timeline")["sessions"]
    (turn,) = session["turns"]
    assert [commit["subject"] for commit in turn["commits"]] == ["Add VAT"]
    assert [(each["command"], each["exit_code"], each["count"], each["passed_later"]) for each in turn["failures"]] == [
        ("make lint", 1, 1, False),
        ("make test", 2, 14, True),
        ("git commit -m 'Nothing new'", 1, 1, False),
    ]
    assert [file["path"] for file in turn["files"]] == ["/work/shop/till.py"]


def test_a_timeline_by_project_tells_what_was_done_and_what_still_fails(home, engine, mended):
    home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "v", "Water it", 40, "s2", cwd="/work/garden")])
    home.jsonl(f"{CLAUDE}/s3.jsonl", [claude("user", "w", "Lock up", 50, "s3")])
    shop, garden = engine.run("timeline", "--by", "project").stdout.strip().split("\n\n")
    assert "2 sessions · 1 commit" in shop
    assert "commit    Add VAT" in shop
    assert "failed    make lint  (exit 1)" in shop
    assert "make test" not in shop
    assert "Water it" in garden


def test_a_script_names_its_files_from_where_it_ran_and_writes_them_even_if_it_fails(home, engine):
    write_session(home, ran("cd api && echo x > a.py && make", 2))
    (entry,) = engine.client.timeline(fresh=True)
    assert [(file.path, file.edited) for file in entry.turns[0].files] == [("/work/shop/api/a.py", True)]


@pytest.fixture
def codex_failure(home):
    output = "Wall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno rule for it"
    arguments = json.dumps({"command": ["make", "two words"]})
    call = codex("response_item", 1, type="function_call", name="shell", call_id="c", arguments=arguments)
    result = codex("response_item", 2, type="function_call_output", call_id="c", output=output)
    home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job"), call, result])


def test_a_command_that_was_logged_as_words_is_found_as_it_is_shown(engine, codex_failure):
    assert [run.command for run in commands(engine, "make 'two words'")] == ["make 'two words'"]


def test_previews_begin_after_the_header_and_tell_of_a_failure(engine, codex_failure):
    assert "← [exit 2] no rule for it" in engine.run("session", "job").stdout
    assert "(exit 2) <small>no rule for it" in engine.run("session", "job", "--export", "html").stdout
    result = engine.json("session", "job")["messages"][-1]
    assert result["exit_code"] == 2
    assert result["text"][result["output_start"] :] == "no rule for it"


def test_search_hits_are_headed_by_title_and_project_and_identical_ones_fold(engine, mended):
    heading, line, pointer = engine.run("search", "KeyError").stdout.splitlines()
    assert heading == f"2026-03-01 09:00  Mend the till  shop  claude{engine.after_agent}  s1"
    assert line.endswith("  ×14")
    assert engine.client.open(pointer.strip()).finish().status == "ok"
