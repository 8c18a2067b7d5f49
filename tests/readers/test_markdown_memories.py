CLAUDE = ".claude/projects/-work-farm/memory"
NESTED = (
    "---\nname: hay\ndescription: When to mow\nmetadata:\n  type: project\n  originSessionId: s1\n---\nCut in June.\n"
)


def test_claude_memories_and_their_index_are_read_as_memories(home):
    home.write(f"{CLAUDE}/hay.md", NESTED)
    home.write(f"{CLAUDE}/MEMORY.md", "# Index\n\n- [Hay](hay.md) — cut in June\n")
    (match,) = home.matches("june")
    record = match.record
    assert record.source == "claude-memory"
    assert record.kind == "memory"
    assert record.agent == "claude"
    assert record.role == "project"
    assert record.meta["session"] == "s1"
    assert home.sessions()["hay"].title == "hay"
    assert home.search("mow") == ["When to mow"]
    home.write(f"{CLAUDE}/MEMORY.md", "# Farm\n\nShear in June\n")
    assert len(home.matches("june")) == 2


def test_claude_memory_can_be_moved_and_is_not_kept_when_deleted(home):
    home.write(".claude/settings.json", {"autoMemoryDirectory": "~/barn"})
    home.write("barn/oats.md", "Sow early")
    page = home.write("barn/hay.md", NESTED)
    assert home.search("june") == ["Cut in June."]
    page.unlink()
    assert home.search("june") == []


def lay_other_stores(home):
    home.write(".config/agent-code/memory/a.md", "---\nname: Fence\ntype: user\n---\nMend it")
    home.write(".agent/team-memory/b.md", "---\nname: Gate: north\ncreated_at: 2026-03-02T00:00:00Z\n---\nShut it")
    home.write(".opencode/memory/c.md", "---\nlabel: persona\n---\nBe kind")
    home.write(".config/opencode/journal/d.md", "---\ntitle: Rain\ncreated: 2026-03-03\nproject: /work/farm\n---\nWet")


def test_each_other_store_is_found_under_its_source(home):
    lay_other_stores(home)
    sessions = home.sessions()
    assert {name: (each.source, each.title) for name, each in sessions.items()} == {
        "a": ("agent-code-memory", "Fence"),
        "b": ("agent-code-memory", "Gate: north"),
        "c": ("opencode-memory", "persona"),
        "d": ("opencode-journal", "Rain"),
    }
    assert sessions["b"].date == "2026-03-02"
    assert sessions["d"].cwd == "/work/farm"


def test_a_folder_named_memory_does_not_hide_the_rest_of_an_explicit_path(home):
    home.write("papers/memory/hay.md", NESTED)
    home.write("papers/plan.md", "Plough in June")
    assert len(home.search("june", paths=home.path / "papers")) == 2
