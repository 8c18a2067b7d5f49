FOLDER = ".codex/memories"


def test_collections_are_split_at_headings_outside_code(home):
    first = "# Raw\n\n## Thread `t1`\nWind the clock\n```\n# no heading\n```"
    second = "### Later\nOil the clock"
    home.write(f"{FOLDER}/raw_memories.md", f"{first}\n\n{second}\n")
    home.write(f"{FOLDER}/.git/notes.md", "clock")
    assert [(each.text, each.meta["session"]) for each in home.records(kinds="note")] == [(first, "t1"), (second, "t1")]
    assert home.search("clock") == []


def lay_recap(home):
    header = "thread_id: t2\nupdated_at: 2026-03-01T09:00:00+00:00\nrollout_path: /logs/t2.jsonl\ncwd: /work/clock"
    home.write(f"{FOLDER}/rollout_summaries/chime.md", f"{header}\n\n# Chime\n\nIt rings\n\n## Next\n\nTune it")


def test_a_recap_is_a_summary_that_points_to_its_session(home):
    lay_recap(home)
    (record,) = home.records(kinds="note")
    session = home.sessions(kinds="note")["chime"]
    assert record.part == "summary"
    assert dict(record.meta) == {"session": "t2", "log": "/logs/t2.jsonl"}
    assert session.title == "Chime"
    assert session.cwd == "/work/clock"
    assert session.date == "2026-03-01"
