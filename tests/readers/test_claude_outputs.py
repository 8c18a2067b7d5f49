"""Large tool outputs, which Claude Code keeps beside the log."""

import pytest

from tests.support.logs import CLAUDE, claude, claude_reply, text, tool_result, tool_use


def preview(path):
    heading = f"Output too large (40KB). Full output saved to: {path}"
    return f"<persisted-output>\n{heading}\n\nPreview (first 2KB):\nfirst\n...\n</persisted-output>"


def rows(path):
    result = claude("user", "r", [tool_result("c1", preview(path))], 2)
    return [claude_reply("a", [tool_use("c1", command="make")], 1), result]


def results(home):
    return [record.text for record in home.records(parts="tool_result")]


@pytest.mark.parametrize("log", ["s1.jsonl", "s1/subagents/agent-a1.jsonl", "agent-a1.jsonl"])
@pytest.mark.parametrize("named", ["/old/home/s1/tool-results/b1.txt", r"C:\Users\a\s1\tool-results\b1.txt"])
def test_the_whole_output_takes_the_place_of_its_preview(home, log, named):
    call, result = rows(named)
    home.jsonl(f"{CLAUDE}/{log}", [call])
    assert results(home) == []
    home.write(f"{CLAUDE}/s1/tool-results/b1.txt", "first\nlast")
    home.append(f"{CLAUDE}/{log}", [result])
    assert results(home) == ["first\nlast"]


def test_content_blocks_become_their_text_and_outlive_their_file(home):
    output = home.write(f"{CLAUDE}/s1/tool-results/c1.json", [text("first\nlast")])
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows(output))
    assert results(home) == ["first\nlast"]
    output.unlink()
    home.append(f"{CLAUDE}/s1.jsonl", [claude("user", "u", "Go on", 3)])
    assert results(home) == ["first\nlast"]


@pytest.mark.parametrize("name", ["keys.txt", "link.txt", "../../../../../tool-results/keys.txt"])
def test_no_file_outside_the_sessions_folder_is_read(home, name):
    private = home.write("tool-results/keys.txt", "private")
    link = home.write(f"{CLAUDE}/s1/tool-results/other.txt", "other").with_name("link.txt")
    link.symlink_to(private)
    named = f"{private.parent}/{name}"
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows(named))
    assert results(home) == [preview(named)]
