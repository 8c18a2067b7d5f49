"""A slash command that Cursor or CodeBuddy logs in tags is found as it was typed."""

from tests.readers.test_cursor import row

PROMPTS = (
    "<command-message>prune</command-message>\n<command-name>/prune</command-name>\n"
    "<command-args>roses</command-args>\nCut them back.",
    "<command-name>/model</command-name>\n<command-args>big</command-args>",
    "<command-name>/water</command-name>",
    "<command-name>/rake</command-name>\n<user_query>the path</user_query>",
)
TYPED = ["/prune roses", "/water", "/rake", "the path"]


def typed(home):
    return [text for _, part, text in home.said() if part == "message"]


def test_cursor_shows_a_command_with_its_name(home):
    home.jsonl(".cursor/projects/p/agent-transcripts/t.jsonl", [row("user", text) for text in PROMPTS])
    assert typed(home) == TYPED


def test_codebuddys_editor_shows_a_command_with_its_name(home):
    folder = ".local/share/CodeBuddyExtension/Data/history/project/chat"
    for number, text in enumerate(PROMPTS):
        home.write(f"{folder}/messages/{number}.json", {"role": "user", "message": text})
    home.write(f"{folder}/index.json", {"messages": [{"id": number} for number in range(len(PROMPTS))]})
    assert typed(home) == TYPED
