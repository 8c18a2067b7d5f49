"""Importing the exports of ChatGPT and Claude.ai."""

import json
import shutil
import zipfile

import pytest

from backtrail import BacktrailError
from tests.local.test_backups import back_up, faults, restore, switch_to
from tests.store.test_archive import on_disk
from tests.support.exports import chatgpt_chat, claude_chat, export_zip, node


def imported(home, conversations=None, name="export.zip", **members):
    """Import a ZIP, and delete it."""
    path = export_zip(home.path / name, conversations, **members)
    done = home.client.import_chats(path).finish()
    path.unlink()
    return done


def counts(done):
    return {field.name: count for field, count in done.sessions.ListFields()}


def texts(home):
    return [record.text for record in home.records()]


def test_chatgpt_gives_roles_tools_and_every_branch_in_order(home):
    chat = chatgpt_chat("g1")
    cited = 'Use \ue200entity\ue202["software","nginx","server"]\ue201 on 8080.\ue200cite\ue202turn0search1\ue201'
    spoken = {"content_type": "multimodal_text", "parts": [{"asset_pointer": "file-1"}, {"text": "Which port?"}]}
    chat["current_node"] = "answer"
    chat["mapping"] = {
        "answer": node("result", "assistant", cited, 6, metadata={"model_slug": "gpt-5"}),
        "dropped": node("prompt", "assistant", "No idea.", 9),
        "result": node("call", "tool", {"content_type": "execution_output", "text": "8080"}, 5),
        "call": node("thought", "assistant", {"content_type": "code", "text": "print(port)"}, 4, recipient="python"),
        "thought": node("prompt", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Look"}]}, 3),
        "prompt": node("about", "user", spoken, 1),
        "about": node(None, "user", {"content_type": "user_editable_context", "user_instructions": "Be brief"}),
        "odd": {"parent": "about", "message": {"author": 7}},
    }
    done = imported(home, [chat])
    assert done.agent == "chatgpt"
    assert done.unreadable == 1
    assert home.said() == [
        ("user", "injected", "Be brief"),
        ("user", "message", "Which port?"),
        ("assistant", "message", "No idea."),
        ("assistant", "reasoning", "Look"),
        ("assistant", "tool_call", "print(port)"),
        ("tool", "tool_result", "8080"),
        ("assistant", "message", "Use nginx on 8080."),
    ]
    assert [record.text for record in home.records() if record.meta.get("branch")] == ["No idea."]
    session = home.sessions(agents="chatgpt")["g1"]
    assert session.title == "Ports"
    assert session.model == "gpt-5"
    assert home.tools() == {"python": 1}


def test_claude_ai_tells_blocks_and_attachments_from_the_users_words(home):
    chat = claude_chat("c1", "Which port?", "It is 8080.")
    prompt, reply = chat["chat_messages"]
    prompt.update(content=[], attachments=[{"file_name": "a.conf", "extracted_content": "listen 80"}])
    reply["content"][:0] = [
        {"type": "thinking", "thinking": "Look"},
        {"type": "tool_use", "name": "web_search", "input": {"query": "port"}},
        {"type": "tool_result", "name": "web_search", "content": [{"type": "text", "text": "none"}], "is_error": True},
    ]
    done = imported(home, [chat, claude_chat("c2")])
    assert counts(done) == {"added": 1, "empty": 1}
    assert home.said(agents="claude-ai") == [
        ("user", "message", "Which port?"),
        ("user", "injected", "a.conf\nlisten 80"),
        ("assistant", "reasoning", "Look"),
        ("assistant", "tool_call", "query: port"),
        ("tool", "tool_result", "none"),
        ("assistant", "message", "It is 8080."),
    ]


def test_a_later_export_adds_only_what_is_new_and_an_earlier_takes_nothing_away(home):
    first = [chatgpt_chat("g1", "one", "tw"), chatgpt_chat("g2", "deleted since"), chatgpt_chat("g3", "same")]
    later = [
        chatgpt_chat("g1", "one", "two", "three", title="Renamed", changed=60),
        first[2],
        chatgpt_chat("g4", "new"),
    ]
    imported(home, first)
    cursor = home.client.now().finish().cursor

    done = imported(home, later, "later.zip")
    assert counts(done) == {"added": 1, "extended": 1, "present": 1}
    assert done.messages == 3
    assert sorted(event.record.text for event in home.client.watch(cursor=cursor, timeout=0)) == ["new", "three", "two"]

    assert counts(imported(home, first)) == {"present": 3}
    assert [record.text for record in home.records(sessions="g1")] == ["one", "two", "three"]
    assert home.sessions()["g1"].title == "Renamed"
    assert home.stats().totals.messages == 6


@pytest.mark.slow
def test_shards_and_conversations_larger_than_a_read_are_all_taken(home):
    long_text = " ".join(f"wörd{number}" for number in range(120_000))
    many = [chatgpt_chat(f"g{number}", "short") for number in range(600)]
    shards = {
        "x/conversations-000.json": many,
        "x/conversations-001.json": [chatgpt_chat("long", long_text), *many[:1]],
    }
    assert counts(imported(home, **shards)) == {"added": 601, "present": 1}
    assert len(home.matches("wörd119999")) == 1


def test_the_command_takes_an_unpacked_export_too(home):
    listed = home.write("unpacked/conversations.json", [claude_chat("c1", "Which port?")])
    assert "Conversations: 1 added." in home.run("import", "unpacked").stdout
    assert home.json("import", listed)["sessions"]["present"] == 1
    assert home.run("import", export_zip(home.path / "none.zip", [])).returncode == 1


def cut_off(path):
    export_zip(path, [claude_chat("c1", "hello")])
    path.write_bytes(path.read_bytes()[:-30])


def packed_with_bzip2(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("conversations.json", "[]")


SOUND_START = json.dumps([claude_chat("c1", "hello")]).encode()[:-1]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("hello"), "neither the ZIP"),
        (lambda path: path.mkdir(), "holds no conversations.json"),
        (lambda path: export_zip(path, **{"notes.txt": b"hello"}), "holds no conversations.json"),
        (lambda path: export_zip(path, **{"part.zip": b""}), "holds other ZIPs"),
        (lambda path: export_zip(path, [{"name": "Ada"}]), "no conversations of ChatGPT"),
        (lambda path: export_zip(path, {"name": "Ada"}), "not a JSON array"),
        (lambda path: export_zip(path, SOUND_START + b', {"uuid'), "cut off"),
        (lambda path: export_zip(path, b"[" * 100_000), "nested too deeply"),
        (lambda path: export_zip(path, b"[" + b" " * (4 << 20)), "padded"),
        pytest.param(lambda path: export_zip(path, b"[" + b"0," * (20 << 20)), "ZIP bomb", marks=pytest.mark.slow),
        (cut_off, "download it again"),
        (packed_with_bzip2, "not packed as an export is"),
    ],
)
def test_a_wrong_file_is_refused_and_changes_nothing(home, make, words):
    make(home.path / "wrong.zip")
    with pytest.raises(BacktrailError, match=words):
        home.client.import_chats("wrong.zip").finish()
    assert not home.client.locate().sources


@pytest.mark.slow
def test_an_excluded_agent_is_erased_and_refused_until_the_config_allows_it(home):
    chats = [claude_chat("c1", "hello")]
    imported(home, chats)
    home.configure(exclude={"agents": ["claude-ai"]})
    with pytest.raises(BacktrailError, match="excludes the agent"):
        imported(home, chats)
    assert texts(home) == []
    home.configure()
    assert counts(imported(home, chats)) == {"added": 1}
    assert texts(home) == ["hello"]


@pytest.mark.slow
def test_account_data_is_never_stored_and_a_purge_leaves_no_text(own):
    chats = [claude_chat("c1", "xylophone", title="xylophone"), claude_chat("c2", "heron")]
    chats[1]["account"] = {"uuid": "planted-account"}
    account = {"users.json": [{"email_address": "planted@example.org"}], "user.json": {"email": "planted@example.org"}}
    imported(own, chats, **account)
    chats[0] = claude_chat("c1", "xylophone", "xylophone too", title="xylophone")
    imported(own, chats, **account)
    assert b"planted" not in on_disk(own)
    assert b"xylophone" in on_disk(own)

    own.client.purge(sessions="c1")
    assert counts(imported(own, chats)) == {"present": 1, "purged": 1}
    assert b"xylophone" not in on_disk(own)
    assert texts(own) == ["heron"]


@pytest.mark.slow
def test_imports_outlive_the_daemon_and_go_on_growing_after_a_restore(own):
    old = switch_to(own, "old")
    imported(own, [chatgpt_chat("g1", "one", "two")])
    own.stop()
    assert own.search("two") == ["two"]
    assert faults(own) == []
    assert back_up(own).sessions == 1

    switch_to(own, "new")
    shutil.rmtree(old)
    assert restore(own).sessions.added == 1
    assert own.search("two", agents="chatgpt") == ["two"]
    assert counts(imported(own, [chatgpt_chat("g1", "one", "two", "three")])) == {"extended": 1}
    assert restore(own).sessions.present == 1
    assert texts(own) == ["one", "two", "three"]
    assert faults(own) == []
