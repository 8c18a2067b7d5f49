"""Search with the real models."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from backtrail import BacktrailError
from backtrail_service.meaning.catalogue import ENGLISH, RERANKER
from tests.support.harness import eventually
from tests.support.logs import CLAUDE, claude, claude_reply, text, tool_use

pytestmark = pytest.mark.timeout(1800)  # the first one downloads

TOKEN = "ghp_q7zr2kx9w3yt5jc1m4vb8n6d0f2g4h"
SESSIONS = {
    "disk": ("The server has no space left on its drive.", "Old log files filled it, so I deleted them."),
    "mail": ("Our newsletters land in the spam folder.", "The DKIM record was missing from DNS."),
    "font": ("The headings are too tiny on phones.", "I raised the font size for narrow screens."),
    "keys": (f"Deploy with {TOKEN} please.", "The release is live."),
}
IN_OTHER_WORDS = {
    "machine ran out of storage": "disk",
    "emails marked as junk": "mail",
    "text hard to read on mobile": "font",
}


def write_sessions(home):
    for day, (name, (asked, answered)) in enumerate(SESSIONS.items()):
        second = day * 86400
        rows = [
            claude("user", f"{name}1", asked, second, name),
            claude_reply(f"{name}2", answered, second + 1, session=name),
        ]
        home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


@pytest.fixture
def indexed(own):
    write_sessions(own)
    assert own.client.build_vectors(fresh=True).finish().vector_share == 1
    return own


def ranked(home, question, **options):
    return [match.record.session for match in home.client.search(question, ranked=True, fresh=True, **options)]


def stored_vectors(home):
    with closing(sqlite3.connect(home.data / "vectors.db")) as db:
        return {data for (data,) in db.execute("SELECT data FROM vectors")}


def test_a_question_in_other_words_finds_its_session(indexed):
    for question, session in IN_OTHER_WORDS.items():
        assert ranked(indexed, question)[0] == session
        assert ranked(indexed, question, words_only=True) == []
    assert ranked(indexed, "DKIM")[0] == "mail"
    assert ranked(indexed, "medieval falconry") == []
    assert "mail" not in ranked(indexed, "emails marked as junk", sessions=["disk", "font"])
    answer = json.loads(indexed.run("search", "--ranked", "emails marked as junk", "--json").stdout)
    assert answer["meaning"] == {"used": True, "vector_share": 1, "problem": ""}


def test_the_reranker_prefers_the_session_that_answers(own):
    said = {
        "asks": "Take a long backup.",
        "tells": "The nightly backup does take long, about forty minutes.",
    }
    for name, words in said.items():
        own.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", name, words, session=name)])
    write_sessions(own)
    own.client.build_vectors(fresh=True).finish()
    assert ranked(own, "how long does the backup take", words_only=True)[0] == "asks"
    assert ranked(own, "how long does the backup take")[0] == "tells"


def test_vectors_are_built_without_being_asked_for_and_outlast_a_restart(own):
    write_sessions(own)
    eventually(lambda: ranked(own, "emails marked as junk")[:1] == ["mail"], seconds=60)
    own.client.build_vectors().finish()
    own.stop()
    assert own.client.model_status().vectors == 2 * len(SESSIONS)


def test_a_remark_before_a_tool_call_gets_no_vector(own):
    rows = [
        claude("user", "u1", "Why is it slow?"),
        claude_reply("a1", [text("Let me look."), tool_use("c1", command="top")], 1),
        claude_reply("a2", "A backup is running.", 2),
    ]
    own.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    assert own.client.build_vectors(fresh=True).finish().vectors == 2


def test_a_secret_changes_no_vector_and_is_never_shown(indexed):
    before = stored_vectors(indexed)
    other_token = TOKEN.replace("w3yt", "b5uk")
    indexed.jsonl(f"{CLAUDE}/more.jsonl", [claude("user", "m1", f"Deploy with {other_token} please.", session="more")])
    steps = indexed.client.build_vectors(fresh=True)
    assert other_token not in str([*steps, steps.summary])
    assert steps.summary.vectors == 2 * len(SESSIONS) + 1
    assert stored_vectors(indexed) == before
    found = list(indexed.client.search("ship it using the github credential", ranked=True))
    assert found
    assert TOKEN not in str(found)


def test_a_new_mask_pattern_replaces_the_vectors_of_the_texts_that_it_changes(indexed):
    indexed.configure(mask_patterns=["Our newsletters.*", "The DKIM.*"])
    assert "mail" not in ranked(indexed, "emails marked as junk")
    indexed.client.build_vectors().finish()
    assert "mail" not in ranked(indexed, "emails marked as junk")
    assert ranked(indexed, "machine ran out of storage")[0] == "disk"


@pytest.mark.parametrize("way", ["purge", "exclude"])
def test_an_erased_session_leaves_no_vector_and_the_others_stay(indexed, way):
    before = stored_vectors(indexed)
    if way == "purge":
        indexed.client.purge(sessions="mail")
    else:
        indexed.configure(exclude={"paths": [str(indexed.path / CLAUDE / "mail.jsonl")]})
        list(indexed.client.sessions(fresh=True))
    on_disk = b"".join(path.read_bytes() for path in indexed.data.glob("vectors.db*"))
    assert len([vector for vector in before if vector not in on_disk]) == 2
    assert len(stored_vectors(indexed)) == len(before) - 2
    assert "mail" not in ranked(indexed, "emails marked as junk")


def test_a_damaged_vector_file_is_built_again(indexed):
    indexed.stop()
    (indexed.data / "vectors.db").write_bytes(b"not a database" * 1000)
    assert ranked(indexed, "DKIM record")[0] == "mail"
    assert indexed.client.build_vectors().finish().vectors == 2 * len(SESSIONS)


def test_models_install_from_a_folder_are_mended_and_go_with_their_vectors(indexed, models):
    os.environ["BACKTRAIL_MODELS"] = str(indexed.path / "copy")
    assert indexed.run("model", "install", "--from", models).returncode == 0
    assert ranked(indexed, "emails marked as junk")[0] == "mail"

    with (indexed.path / "copy" / ENGLISH.name / "model.onnx").open("r+b") as graph:
        graph.seek(5_000_000)
        graph.write(b"rot")
    done = indexed.run("search", "--ranked", "DKIM record")
    assert done.returncode == 0
    assert done.stderr.count("is damaged") == 1
    assert indexed.run("model", "install", "--from", models).returncode == 0
    assert ranked(indexed, "emails marked as junk")[0] == "mail"

    indexed.client.remove_models()
    assert not (indexed.path / "copy" / RERANKER.name).exists()
    assert not (indexed.data / "vectors.db").exists()
    assert ranked(indexed, "emails marked as junk") == []
    with pytest.raises(BacktrailError, match="model install"):
        indexed.client.build_vectors().finish()


def test_the_multilingual_model_finds_a_session_across_languages(indexed):
    question = "服务器的磁盘满了"
    assert "multilingual" in indexed.client.search(question, ranked=True).finish().meaning.problem
    indexed.configure(multilingual=True)
    indexed.client.build_vectors().finish()
    assert ranked(indexed, question)[0] == "disk"
    assert ranked(indexed, "Schrift auf dem Handy zu klein")[0] == "font"


def test_memories_are_found_by_meaning_unless_words_are_asked_for(own):
    memory = own.client.memory
    for fact in ("Never deploy on Fridays", "The database is backed up every night", "Use tabs in Makefiles"):
        memory.write(fact)
    assert memory.search("postgres snapshot schedule").hits[0].memory.id == 2
    assert memory.search("Makefiles").hits[0].memory.id == 3
    assert not memory.search("postgres snapshot schedule", words_only=True).hits
    memory.forget(2)
    assert 2 not in [hit.memory.id for hit in memory.search("postgres snapshot schedule").hits]
