from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.logs import CLAUDE, claude, claude_reply, tool_result, tool_use

HOSTILE = "</p></pre><script>alert(1)</script> ![x](http://example.org/x.png)\n```\n# not a heading\n````\n<img src=x>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_log_text_stays_text_in_both_formats(home):
    rows = [
        claude("user", "u", HOSTILE + " password=hunter2222"),
        claude_reply("a", [tool_use("c", "<b>Bash", command="ls")], 1),
        claude("user", "r", [tool_result("c", HOSTILE)], 2),
    ]
    home.jsonl(f"{CLAUDE}/s.jsonl", rows)
    markdown, html = (home.run("session", "s", "--export", kind).stdout for kind in ("md", "html"))
    for page in Page(html), Page(MarkdownIt().render(markdown)):
        assert page.text.count(HOSTILE) == 2
        assert "tool call <b>Bash" in page.text
        assert "hunter2222" not in page.text
        assert page.tags.count("h1") == 1
        assert page.tags.count("h2") == 3
        assert not {"script", "img", "b", "a"} & set(page.tags)
