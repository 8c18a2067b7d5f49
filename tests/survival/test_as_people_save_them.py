"""Each variant reads as the clean file does, or the cause is named. See also ingest/test_bad_input.py."""

import json

import pytest

from backtrail import BacktrailError
from tests.support.harness import jsonl
from tests.support.logs import START, plain

NINE_PM = int(START.timestamp()) + 12 * 3600
MIDNIGHT = int(START.timestamp()) - 9 * 3600
TIMES = {
    "2026/3/1 21:00": NINE_PM,
    "2026年3月1日 21:00": NINE_PM,
    "2026-03-01 9:00 PM": NINE_PM,
    "Mar 1, 2026, 9:00:00\u202fPM": NINE_PM,
    "March 1, 2026 12:00 a.m.": MIDNIGHT,
    "Sun Mar 01 2026 22:00:00 GMT+0100 (Central European Standard Time)": NINE_PM,
    "Sun, 01 Mar 2026 16:00:00 -0500": NINE_PM,
    "Sun Mar  1 21:00:00 UTC 2026": NINE_PM,
    "01-Mar-2026 21:00": NINE_PM,
    "March 1, 2026": MIDNIGHT,
    "1 March 2026": MIDNIGHT,
}
PAGE = "---\ntitle: 灯 Lampe\ncreated: 2026-03-01\n---\n\n# Heading\n\nСвет\nالضوء\n"
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: f"\ufeff{text}",
    "blank lines": lambda text: f"\n \n{text}\n\n",
    "capitals": lambda text: text.replace("title", "Title").replace("sources", "SOURCES").replace("role", "Role"),
}


def test_times_that_can_mean_only_one_instant_are_understood(home):
    home.jsonl("logs/a.jsonl", [{**plain(written), "timestamp": written} for written in TIMES])
    assert {record.text: record.instant.seconds for record in home.records(paths="logs")} == TIMES
    assert home.skipped(paths="logs") == {}


@pytest.mark.parametrize(
    "written",
    ["03/01/2026", "Sun Mar 1 21:00:00 IST 2026", "0001-01-01T00:00:00+05:00", "9999-12-31T23:59:59-05:00"],
)
def test_other_times_are_kept_as_written_and_named(home, written):
    home.jsonl("logs/a.jsonl", [{**plain("x"), "timestamp": written, "usage": {"input_tokens": 1}}])
    home.write("logs/b.md", f"---\ndate: {written}\n---\nx")
    assert [(record.time, record.instant.seconds) for record in home.records(paths="logs")] == [(written, 0)] * 2
    home.append("logs/a.jsonl", [plain("later")])
    assert ["times that are ambiguous" in reason for reason in home.skipped(paths="logs").values()] == [True, True]
    assert home.stats(paths="logs", by="week", timezone="Asia/Tokyo").totals.messages == 3


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_markdown_json_and_config_are_read_however_they_were_saved(home, saved):
    home.write("a.MD", saved(PAGE))
    home.write("b.JSON", saved(json.dumps({"title": "Lamps", "messages": [plain("光")]}, indent=1)))
    home.configure()
    home.write("backtrail.json", saved(json.dumps({"sources": [{"path": "a.MD"}, {"path": "b.JSON"}]}, indent=1)))
    assert {(record.role, record.text, record.instant.seconds) for record in home.records()} == {
        ("", "# Heading\n\nСвет\nالضوء", MIDNIGHT),
        ("user", "光", MIDNIGHT + 9 * 3600),
    }
    assert {session.title for session in home.sessions().values()} == {"灯 Lampe", "Lamps"}
    assert home.skipped() == {}


def test_forms_that_are_not_read_name_their_cause(home):
    home.write("logs/returns.jsonl", jsonl([plain("one"), plain("two")]).replace("\n", "\r"))
    home.write("logs/array.jsonl", json.dumps([plain("one")], indent=1))
    home.write("logs/wide.json", json.dumps([plain("one")]).encode("utf-16"))
    home.write("logs/latin.md", "café".encode("latin-1"))
    causes = {"returns.jsonl": "CR alone", "array.jsonl": "object a line", "wide.json": "UTF-8", "latin.md": "UTF-8"}
    reasons = home.skipped(paths="logs")
    assert {name: causes[name] in reason for name, reason in reasons.items()} == dict.fromkeys(causes, True)
    home.configure()
    home.write("backtrail.json", "{}".encode("utf-16"))
    with pytest.raises(BacktrailError, match="save it as UTF-8"):
        home.records()
