"""A Mac's disk ignores letter case, and whether an accent is a character of its own."""

import os
import unicodedata

import pytest

from backtrail.v1.edits_pb2 import GivenCheckout, GivenFile
from backtrail_service.sources.areas import shared_area
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.real_paths import real_path
from backtrail_service.sources.spellings import folded
from tests.support.editing import edit, log_session, write
from tests.support.logs import plain

SHOP = "/Users/Zoe/Café"


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def selected(home, **options):
    return sorted(session.session for session in home.client.sessions(fresh=True, **options))


@pytest.mark.parametrize("asked", [SHOP, decomposed(SHOP), "/Users/zoe/CAFÉ"])
def test_a_project_is_found_by_any_spelling(home, asked):
    log_session(home, "composed", 0, cwd=SHOP)
    log_session(home, "decomposed", 0, cwd=decomposed(f"{SHOP}/src"))
    log_session(home, "lower", 0, cwd="/Users/zoe/café")
    log_session(home, "other", 0, cwd="/Users/Zoe/Cafe")
    assert selected(home, project=asked) == ["composed", "decomposed", "lower"]


def test_other_disks_tell_spellings_apart(home):
    log_session(home, "upper", 0, write("Makefile", "x"), cwd="/srv/App")
    log_session(home, "lower", 0, write("makefile", "x"), cwd="/srv/app")
    assert selected(home, project="/srv/app") == ["lower"]
    assert selected(home, file="Makefile") == ["upper"]


@pytest.mark.parametrize(
    ("folder", "asked"),
    [
        (SHOP, "menü.md"),
        (SHOP, decomposed("DOCS/Menü.md")),
        (SHOP, "/Users/zoe/café/docs/MENü.md"),
        ("C:\\Work\\Shop", "c:/work/shop/docs/menü.md"),
        ("C:\\Work\\Shop", "docs/menü.MD"),
    ],
)
def test_a_file_is_found_by_any_spelling(home, folder, asked):
    log_session(home, "absolute", 0, write(f"{folder}/docs/Menü.md", "x"), cwd=folder)
    log_session(home, "relative", 0, write("Docs/menü.md", "x"), cwd=folder)
    log_session(home, "other", 0, write("docs/old-menü.md", "x"), cwd=folder)
    assert selected(home, file=asked) == ["absolute", "relative"]


def test_why_and_recover_follow_a_file_through_its_spellings(home):
    log_session(home, "a", 0, write(f"{SHOP}/Menü.md", "soup\nfish\n"), cwd=SHOP)
    log_session(home, "b", 100, edit(decomposed(f"{SHOP}/menü.md"), "fish", "cake"), cwd=SHOP)
    checkout = GivenCheckout(top="/Users/zoe/café")
    lines = home.client.why(GivenFile(checkout=checkout, name="MENü.md", content=b"soup\ncake\n"), fresh=True)
    assert [line.origin.session for line in lines] == ["a", "b"]
    assert "".join(home.client.recover(GivenFile(checkout=checkout, name="menü.md"))) == "soup\ncake\n"


def test_an_exclusion_holds_for_every_spelling():
    exclusions = Exclusions(paths=(f"{SHOP}/*.jsonl",), projects=(SHOP,))
    assert exclusions.hides_session("codex", decomposed("/Users/zoe/café/src"))
    assert exclusions.hides_file(decomposed("/Users/zoe/café/a.JSONL"))
    assert not exclusions.hides_session("codex", "/Users/Zoe/Cafe")


def test_a_path_for_a_hub_keeps_the_case_that_masking_goes_by():
    assert shared_area(SHOP).paths == {SHOP}


def test_a_typed_path_is_respelled_as_the_disk_lists_it(tmp_path, monkeypatch):
    on_disk = tmp_path / decomposed("Café") / "README.md"
    on_disk.parent.mkdir()
    on_disk.touch()
    known = {folded(str(path)) for path in (on_disk, *on_disk.parents)}
    monkeypatch.setattr("os.path.lexists", lambda path: folded(path) in known)
    assert real_path(f"{tmp_path}/café/readme.md") == str(on_disk)
    assert real_path(f"{tmp_path}/café/Gone.md") == str(on_disk.with_name("Gone.md"))


def needs_distinct_names(folder):
    (folder / "probe").touch()
    if (folder / "PROBE").exists():
        pytest.skip("this disk ignores letter case")


def test_a_namesake_in_another_case_is_another_file_where_the_disk_says_so(home):
    needs_distinct_names(home.path)
    lower = home.jsonl("log.jsonl", [plain("plum one")])
    assert real_path(str(home.path / "LOG.jsonl")) == str(home.path / "LOG.jsonl")
    upper = home.jsonl("LOG.jsonl", [plain("plum two")])
    assert sorted(home.search("plum", paths=[lower, upper])) == ["plum one", "plum two"]


def test_a_log_that_is_named_in_two_spellings_is_read_once(home):
    lower = home.jsonl("log.jsonl", [plain("plum")])
    upper = home.path / "LOG.jsonl"
    if not upper.exists():
        os.link(lower, upper)
    assert home.search("plum", paths=[lower, upper]) == ["plum"]
