SUMMARIES = ".dsh/hub/index/summaries.jsonl"


def summary(name, text, **more):
    return {"id": name, "t": "2026-03-01T09:00:00", "session": "s1", "status": "active", "summary": text, **more}


def lay_summaries(home):
    again = summary("cmp-1", "Chose slate", srcSeqs=[4, 9, 12], log="/logs/session.v4.jsonl.zstd")
    home.jsonl(
        SUMMARIES, [summary("cmp-1", "Chose slate", srcSeqs=[2, 3]), summary("cmp-2", "Chose tin", srcSeqs=None), again]
    )
    home.jsonl(".dsh/hub/index/shards/a.jsonl", [again])
    return again


def test_summaries_point_to_the_log_and_can_be_voided(home):
    again = lay_summaries(home)
    assert home.search("chose") == []
    assert len(home.search("chose", kinds="note")) == 2
    home.append(SUMMARIES, [{"id": "cmp-2", "status": "void"}])
    (record,) = home.records(kinds="note")
    assert record.part == "summary"
    assert record.text == "Chose slate"
    assert record.meta["log"] == again["log"]
    assert record.meta["ref"] == "log:s1#seq=4"
    assert record.meta["last_seq"] == "12"


def test_the_ledger_has_its_text_under_either_name(home, monkeypatch):
    monkeypatch.setenv("ECHO_SOUL", str(home.path / "study"))
    rows = [
        {"t": "2026-03-01T09:00:00", "type": "promise", "text": "Fix the roof", "ref": "log:s1#seq=7"},
        {"t": "2026-03-01T09:00:00", "type": "lead", "概要": "先买瓦"},
        {"t": "2026-03-02T09:00:00", "type": "lead", "text": "Sell the house"},
        {"t": "2026-03-03T09:00:00", "status": "void", "ref": "墨:2026-03-02T09:00:00"},
    ]
    home.jsonl("study/02-墨.jsonl", rows)
    assert home.said(kinds="note") == [("promise", "message", "Fix the roof"), ("lead", "message", "先买瓦")]
    assert home.records(kinds="note")[0].meta["ref"] == "log:s1#seq=7"


def test_a_settings_file_names_the_hub(home):
    home.write("echo.config.json", {"memory": str(home.path / "attic")})
    home.jsonl("attic/hub/index/summaries.jsonl", [summary("cmp-3", "Chose thatch")])
    assert home.search("thatch", agents="echo") == ["Chose thatch"]
