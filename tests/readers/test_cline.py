import json

T = 1_790_000_000_000
SESSIONS = ".cline/data/sessions"
STORAGE = ".config/Code/User/globalStorage/saoudrizwan.claude-dev"
SAID = ["message", "tool_call", "tool_result", "reasoning", "summary"]


def text(words):
    return {"type": "text", "text": words}


def row(key, role, *content, **more):
    return {"id": key, "role": role, "content": list(content), "ts": T, **more}


def metrics(sent, received, read=0, written=0):
    counts = {"inputTokens": sent, "outputTokens": received, "cacheReadTokens": read, "cacheWriteTokens": written}
    return {"modelInfo": {"id": "big-1"}, "metrics": counts}


CONVERSATION = [
    row("u1", "user", text('<user_input mode="act">Weigh the </user_input> apples</user_input>')),
    row(
        "a1",
        "assistant",
        {"type": "thinking", "thinking": "Use the scale."},
        {"type": "tool_use", "id": "c1", "name": "run_commands", "input": {"commands": ["scale --tare"]}},
        {"type": "tool_use", "id": "c2", "name": "read_files", "input": {"files": [{"path": "a.csv"}]}},
        **metrics(100, 7, 60, 10),
    ),
    row(
        "r1",
        "user",
        {
            "type": "tool_result",
            "tool_use_id": "c1",
            "content": [{"query": "scale --tare", "result": "3 kg", "success": True}],
        },
    ),
    row("a2", "assistant", text("Three kilos."), **metrics(120, 3, 100)),
]


def write_session(home, name, rows, folder=SESSIONS, version=1, **metadata):
    manifest = {"session_id": name, "cwd": "/orchard", "started_at": "2026-09-21T14:00:00Z", "metadata": metadata}
    home.write(f"{folder}/{name}/{name}.json", manifest)
    document = {"version": version, "agent": "lead", "sessionId": name, "messages": rows, "system_prompt": "Be kind."}
    return home.write(f"{folder}/{name}/{name}.messages.json", document)


def test_a_session_of_the_cli_gives_its_records_facts_and_tokens(home):
    write_session(home, "s1", CONVERSATION, title="Apples", git={"branch": "harvest"})
    assert home.said(parts=SAID) == [
        ("user", "message", "Weigh the </user_input> apples"),
        ("assistant", "reasoning", "Use the scale."),
        ("assistant", "tool_call", "commands: scale --tare"),
        ("assistant", "tool_call", "path: a.csv"),
        ("tool", "tool_result", "3 kg"),
        ("assistant", "message", "Three kilos."),
    ]
    records = home.records()
    assert [record.text for record in records if record.ends_turn] == ["Three kilos."]
    assert [record.meta["files"] for record in records if "files" in record.meta] == ["a.csv"]
    assert home.search("kind") == []
    assert home.search("kind", roles="system") == ["Be kind."]
    assert home.tokens() == (50, 10, 160, 10)
    each = home.sessions()["s1"]
    facts = (each.agent, each.title, each.cwd, each.branch, each.model, each.resume)
    assert facts == ("cline", "Apples", "/orchard", "harvest", "big-1", "cline --id s1")


def test_forks_and_subagents_count_only_their_own(home):
    write_session(home, "s2", CONVERSATION)
    own = row("a3", "assistant", text("And pears."), **metrics(5, 1))
    write_session(home, "f2", [*CONVERSATION, own], fork={"forkedFromSessionId": "s2"})
    child = {"version": 1, "agent": "subagent", "sessionId": "s2__agent_1", "messages": [own]}
    home.write(f"{SESSIONS}/s2/agent_1.messages.json", child)
    assert {name: (each.parent, each.relation, each.cwd) for name, each in home.sessions().items()} == {
        "s2": ("", "", "/orchard"),
        "f2": ("s2", "fork", "/orchard"),
        "s2__agent_1": ("s2", "subagent", "/orchard"),
    }
    assert len(home.search("kilos")) == 1
    assert home.tokens() == (60, 12, 160, 10)


def test_a_half_written_document_keeps_what_was_read_and_a_new_version_is_reported(home, monkeypatch):
    monkeypatch.setenv("CLINE_DIR", str(home.path / "moved"))
    path = write_session(home, "s3", CONVERSATION, "moved/data/sessions")
    assert home.search("kilos")
    path.write_bytes(path.read_bytes()[:90])
    assert home.search("kilos")
    assert "not valid JSON" in home.skipped()["s3.messages.json"]
    write_session(home, "s3", [*CONVERSATION, "stray"], "moved/data/sessions", version=2)
    assert "format version" in home.skipped()["s3.messages.json"]
    assert home.coverage().bad_lines == 1


def say(kind, words, second=0):
    words = words if isinstance(words, str) else json.dumps(words)
    return {"ts": T + second * 1000, "type": "say", "say": kind, "text": words}


def lay_task(home):
    context = text("<environment_details>\n# Open tabs\nfence.md\n</environment_details>")
    write = "<write_to_file>\n<path>gate.html</path>\n<content>\n<content>x</content>\n</content>\n</write_to_file>"
    feedback = "The user has provided feedback on the results.\n<feedback>\nMake it green\n</feedback>"
    turns = [
        [text("<task>\nPaint the gate\n</task>"), context],
        [text(f"<thinking>Red will do.</thinking>\nPainting.\n{write}")],
        [text("[write_to_file for 'gate.html'] Result:"), text("Saved:\n<answer>42</answer>"), context],
        [text("<attempt_completion>\n<result>\nIt is red.\n</result>\n</attempt_completion>")],
        [text("[attempt_completion] Result:"), text(feedback), text("[ERROR] Use a tool.")],
    ]
    rows = [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(turns)]
    home.write(f"{STORAGE}/tasks/t1/api_conversation_history.json", rows)
    counts = {"tokensIn": 90, "tokensOut": 5, "cacheReads": 20, "cacheWrites": 8, "cost": 0.25}
    screen = [say("text", "Paint the gate"), say("api_req_started", counts, 1), say("api_req_started", {}, 60)]
    home.write(f"{STORAGE}/tasks/t1/ui_messages.json", [*screen, say("api_req_finished", counts, 61)])
    home.write(f"{STORAGE}/tasks/t1/task_metadata.json", {"model_usage": [{"ts": T, "model_id": "big-2"}]})
    home.write(f"{STORAGE}/state/taskHistory.json", [{"id": "t1", "task": "Gate", "cwdOnTaskInitialization": "/yard"}])


def test_tools_spelled_as_text_become_calls(home):
    lay_task(home)
    assert home.said(parts=SAID) == [
        ("user", "message", "Paint the gate"),
        ("assistant", "reasoning", "Red will do."),
        ("assistant", "message", "Painting."),
        ("assistant", "tool_call", "path: gate.html\ncontent: <content>x</content>"),
        ("tool", "tool_result", "Saved:\n<answer>42</answer>"),
        ("assistant", "message", "It is red."),
        ("assistant", "tool_call", ""),
        ("tool", "tool_result", "The user has provided feedback on the results."),
        ("user", "message", "Make it green"),
    ]
    assert home.tokens() == (180, 10, 40, 16)
    assert home.stats().totals.cost == 0.5
    answer = home.matches("is red")[0].record
    assert answer.time == "2026-09-21T14:14:20+00:00"
    assert "time_guessed" in answer.meta
    each = home.sessions()["t1"]
    assert each.title == "Gate"
    assert each.cwd == "/yard"
    assert each.model == "big-2"
    assert home.skipped() == {}


def test_a_task_is_read_from_the_screen_when_nothing_else_is_left(home):
    screen = [
        say("text", "Oil the hinge"),
        say("tool", {"tool": "readFile", "path": "hinge.md"}, 1),
        say("command", "oil", 2),
        say("command_output", "dripped", 3),
        say("checkpoint_created", "abc", 4),
        say("completion_result", "Quiet now.", 5),
    ]
    home.write(".cline/data/tasks/t2/ui_messages.json", screen)
    home.write(".cline/data/state/taskHistory.json", [{"id": "t2", "tokensIn": 9, "tokensOut": 2}])
    assert home.said() == [
        ("user", "message", "Oil the hinge"),
        ("assistant", "tool_call", "path: hinge.md"),
        ("assistant", "tool_call", "oil"),
        ("tool", "tool_result", "dripped"),
        ("assistant", "message", "Quiet now."),
    ]
    assert home.tokens() == (9, 2, 0, 0)


def test_a_task_in_two_editors_is_one(home):
    rows = [{"role": "user", "content": "<task>Rake</task>"}, {"role": "assistant", "content": "Raked."}]
    home.write(f"{STORAGE}/tasks/t3/claude_messages.json", rows[:1])
    elsewhere = STORAGE.replace(".config/Code", "Library/Application Support/Windsurf")
    home.write(f"{elsewhere}/tasks/t3/api_conversation_history.json", rows)
    assert [each.messages for each in home.client.sessions(fresh=True)] == [2]
    assert sorted(home.search("rake")) == ["Rake", "Raked."]


def test_messages_cut_from_the_models_view_come_from_the_screen(home):
    screen = [
        say("text", "Paint the gate as @/colours.md says"),
        say("api_req_started", {}, 1),
        say("text", "I will sand it first.", 2),
        say("command", "sand", 3),
        say("user_feedback", "gate", 4),
        say("api_req_started", {}, 5),
        say("text", "Sanded, and now for the primer.", 6),
        say("api_req_started", {}, 7),
        say("text", "<thinking>Dry?</thinking>\nThe last coat of paint is on.", 8),
    ]
    rows = [
        {"role": "user", "content": "<task>Paint the gate as 'colours.md' (see below) says</task>"},
        {"role": "assistant", "content": "<thinking>Dry?</thinking>\nThe last coat of paint is on."},
    ]
    home.write(f"{STORAGE}/tasks/t4/ui_messages.json", screen)
    home.write(f"{STORAGE}/tasks/t4/api_conversation_history.json", rows)
    assert home.said(parts=SAID) == [
        ("user", "message", "Paint the gate as 'colours.md' (see below) says"),
        ("assistant", "message", "I will sand it first."),
        ("assistant", "tool_call", "sand"),
        ("user", "message", "gate"),
        ("assistant", "message", "Sanded, and now for the primer."),
        ("assistant", "reasoning", "Dry?"),
        ("assistant", "message", "The last coat of paint is on."),
    ]


def test_an_emptied_view_of_the_model_gives_way_to_the_screen(home):
    home.write(f"{STORAGE}/tasks/t5/ui_messages.json", [say("text", "Oil the hinge")])
    home.write(f"{STORAGE}/tasks/t5/api_conversation_history.json", [])
    assert home.said() == [("user", "message", "Oil the hinge")]
