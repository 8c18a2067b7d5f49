NAME = "2026-03-01-0001"


def memory(statement, body=None, kind="FACT"):
    fields = f"type: {kind}\nsubject: Orchard\nstatement: {statement}\ncreated: 2026-03-01\ntags: [fruit, ops]"
    return f"---\n{fields}\n---\n\n{statement if body is None else body}\n"


def lay_statements(home):
    home.write(f".yottamemory/facts/2026/03/{NAME}.md", memory("Rule: prune in March"))
    home.write(".yottamemory/.archive/2025-01-01-0001.md", memory("Graft in May", "Unless it snows"))
    for name in ("keys/a.md", "private/ann/profile.md", "private/ann/distills/a.md", "facts/README.md"):
        home.write(f".yottamemory/{name}", "prune")


def test_a_statement_is_read_once_and_derived_files_and_keys_never(home):
    lay_statements(home)
    assert sorted(home.said()) == [
        ("FACT", "message", "Graft in May\n\nUnless it snows"),
        ("FACT", "message", "Rule: prune in March"),
    ]
    session = home.sessions()[NAME]
    (record,) = home.records(sessions=NAME)
    assert session.kind == "memory"
    assert session.title == "Orchard"
    assert session.native_id == f"facts/2026/03/{NAME}.md"
    assert record.time == "2026-03-01"
    assert record.meta["tags"] == "fruit\nops"


def test_later_namesakes_go_by_their_paths_whatever_the_order_of_writing(home):
    folders = ("facts", "bounds", "private/ann/prefs/2026/03", "private/bob/prefs")
    for count, folder in enumerate(reversed(folders), 1):
        home.write(f".yottamemory/{folder}/{NAME}.md", memory(f"Kept in {folder}"))
        assert set(home.sessions()) == {NAME, *(f"{later}/{NAME}" for later in folders[len(folders) - count + 1 :])}
    assert home.search("kept", sessions=f"bounds/{NAME}") == ["Kept in bounds"]


def test_an_encrypted_memory_is_found_and_unreadable(home):
    home.write(f".yottamemory/private/ann/prefs/{NAME}.md.enc", b"YTMENC1\x00readable-by-chance")
    session = home.sessions()[NAME]
    assert session.source == "yottamemory-private"
    assert session.title == NAME
    assert session.messages == 0
    assert home.said() == []
    assert "encrypted" in home.skipped()[f"{NAME}.md.enc"]


def test_moved_and_project_stores_are_found(home, monkeypatch):
    home.write("settings/config.json", {"memory_home": "~/vault"})
    home.write("shop/.git/HEAD", "")
    for folder in ("vault", "other", "shop/.yottamemory", ".yottamemory"):
        home.write(f"{folder}/facts/a.md", memory(f"In {folder}"))
    monkeypatch.setenv("YOTTA_MEMORY_CONFIG_DIR", str(home.path / "settings"))
    monkeypatch.setenv("YOTTA_MEMORY_HOME", str(home.path / "other"))
    monkeypatch.chdir(home.write("shop/src/a.c", "").parent)
    assert sorted(home.search("In ")) == ["In other", "In shop/.yottamemory", "In vault"]
    assert home.search("In ", project=home.path / "shop") == ["In shop/.yottamemory"]
