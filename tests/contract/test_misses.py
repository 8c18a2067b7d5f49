import json
import shlex

import pytest

from tests.support.logs import CLAUDE, claude

TALKS = {
    "printer": "The printer in the back office jams daily",
    "payment": "Payments keep redirecting past the retry_budget of the café",
    "secret": "set password=marzipan99 there",
    **{f"office{number}": "an office" for number in range(4)},
}


@pytest.fixture(autouse=True)
def talks(home, engine):
    for name, words in TALKS.items():
        home.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", name, words, 0, name)])
    engine.matches("office", ranked=True)  # waits for the index, as a miss does not


def hints(engine, query, **options):
    summary = engine.client.search(query, hints=True, fresh=True, **options).finish()
    assert summary.total_matches == 0
    return summary.hints


def spellings(engine, query, **options):
    return {each.typed: each.meant for each in hints(engine, query, **options).spellings}


def test_a_missed_phrase_names_its_words_and_the_three_closest_sessions(engine):
    found = hints(engine, "office printer")
    assert found.words == ["office", "printer"]
    assert len(found.closest) == 3
    assert found.closest[0].session.title == TALKS["printer"]
    assert not found.spellings


def test_a_slip_is_answered_with_the_word_as_the_logs_spell_it(engine):
    meant = {
        "pritner": "printer",
        "rpinter": "printer",
        "brinter": "printer",
        "paymnets": "Payments",
        "redirectnig": "redirecting",
        "retry_budgte": "retry_budget",
        "budgit": "budget",
        "cafe": "café",
    }
    assert spellings(engine, " ".join([*meant, "walrus", "daily"])) == meant
    assert hints(engine, "back ofice").words == ["back office"]
    assert hints(engine, "pritner", ranked=True).closest[0].record.session == "printer"


def test_hints_come_only_from_the_scope_and_from_masked_text(engine):
    elsewhere = hints(engine, "pritner office jams", sessions="payment")
    assert not elsewhere.spellings
    assert not elsewhere.closest
    assert not hints(engine, "office printer", parts="reasoning").closest
    assert spellings(engine, "marzipan98", no_redact=engine.keeps_secrets) == {}
    right = hints(engine, "there marzipan99", outside_secrets=True)
    wrong = hints(engine, "there marzipan98", outside_secrets=True)
    right.question = wrong.question
    assert right == wrong


def test_hints_are_only_for_a_miss_that_asks_for_them(engine):
    assert not engine.client.search("pritner", fresh=True).finish().HasField("hints")
    assert not engine.client.search("printer", hints=True).finish().HasField("hints")


def test_the_command_that_a_miss_names_finds_the_message(engine):
    missed = engine.run("search", "jams pritner", "--role", "user", "--json")
    assert missed.returncode == 1
    assert json.loads(missed.stdout)["matches"] == []
    assert 'Did you mean "printer"' in missed.stderr
    assert TALKS["printer"] in missed.stderr
    commands = [line.partition(": backtrail ")[2] for line in missed.stderr.splitlines() if ": backtrail " in line]
    assert ("--hub " in commands[0]) == engine.is_hub
    commands = [command.replace("--hub ", "") for command in commands]
    assert commands == ["search --role=user jams printer", "search --ranked --role=user 'jams printer'"]
    assert [match["session"] for match in engine.json(*shlex.split(commands[0]))["matches"]] == ["printer"]
