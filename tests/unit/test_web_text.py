"""A log's text as HTML, and the geometry of charts."""

from datetime import date, timedelta
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.v1.logs_pb2 import Totals
from backtrail.v1.transcripts_pb2 import FileEdit
from backtrail.web.charts import stacked_columns
from backtrail.web.text.code import coloured_lines
from backtrail.web.text.diffs import diff_of
from backtrail.web.text.markdown import markdown

TAGS = {"p", "br", "hr", "em", "strong", "s", "a", "code", "pre", "span", "ul", "ol", "li", "blockquote"}
TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}
FRAGMENTS = [
    *("<script>", "<img src=x onerror=y>", "![a](http://example.com/a.png)", "[a](javascript:b)", "[a](/memories)"),
    *('[a](http://example.com/"onclick="b)', "<javascript:b>", "[a]: data:text/html,b", "[a]", "&#106;"),
    *("```html", '```"><b>', "\n", "# ", "|a|\n|:-:|\n", "**", "`", "> ", "1. "),
]


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_markdown_gives_only_harmless_elements(text):
    for tag, attributes in Elements(markdown(text)).found:
        assert tag in TAGS | TABLE_TAGS
        assert attributes.keys() <= {"class", "href", "title", "rel", "target", "start"}
        assert attributes.get("href", "http://").startswith("http://")


@given(st.lists(st.text('ab"#<\r\x0c\x1b\ufeff ', max_size=6), max_size=5), st.sampled_from(["a.py", "a.html", "a"]))
def test_every_line_of_a_file_stays_one_line(lines, path):
    assert len(coloured_lines(lines, path)) == len(lines)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"kind": "replace", "old_text": "a\nb\nc", "new_text": "a\nB\nc"}, "same a, removed b, added B, same c"),
        ({"kind": "write", "new_text": "<b>\n"}, "added &lt;b&gt;"),
        ({"kind": "patch", "new_text": "@@\n a\n-b\n@@ f\n+c\n"}, "same a, removed b, gap , added c"),
        ({"kind": "delete"}, ""),
    ],
)
def test_an_edit_becomes_the_lines_of_a_diff(edit, expected):
    lines = diff_of(FileEdit(path="notes", **edit)).lines
    assert ", ".join(f"{line.change} {line.html}" for line in lines) == expected


@pytest.mark.parametrize(("count", "unit"), [(1, "day"), (92, "day"), (93, "week"), (600, "month")])
def test_a_charts_columns_add_up_to_its_days(count, unit):
    days = [Totals(key=str(date(2024, 2, 7) + timedelta(days=offset)), messages=3) for offset in range(count)]
    series = Totals(days=[Totals(key=day.key, messages=1) for day in days])
    chart = stacked_columns(days, [series], lambda totals: totals.messages)
    assert chart.unit == unit
    assert sum(column.value for column in chart.columns) == 3 * count
    assert all(sum(each.value for each in column.slices) == column.value for column in chart.columns)
    assert max(column.value for column in chart.columns) <= chart.ticks[0]


def test_a_day_from_a_wrong_clock_does_not_stretch_a_chart():
    days = [Totals(key=key, messages=1) for key in ("1970-01-01", "2024-02-07", "2024-02-31", "9999-01-01")]
    assert len(stacked_columns(days, [], lambda totals: totals.messages).columns) == 1
