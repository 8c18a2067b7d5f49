"""`why` and `recover` where the daemon reads the caller's files and asks git."""

import pytest

from backtrail import BacktrailError
from tests.support.editing import commit, edit, git, log_session, shell, write

MINE = "first = 1\nsecond = 2\n"
MORE = MINE + "third = 3\n"


@pytest.fixture
def shop(home):
    """A repository in which a person has committed f.py."""
    commit(home.path / "shop", "Begin", {"f.py": MINE}, second=0)
    return home.path / "shop"


def authors(home, path):
    return "".join(line.origin.session or "-" for line in home.client.why(path, fresh=True))


def test_a_write_does_not_take_the_lines_that_a_person_committed(home, shop):
    log_session(home, "a", 10, write("f.py", MORE), cwd=shop)
    commit(shop, "Mine", {"f.py": MORE + "fourth = 4\n"}, second=20)
    log_session(home, "b", 30, write("f.py", MORE + "fourth = 4\nfifth = 5\n"), cwd=shop)
    home.write("shop/f.py", MORE + "fourth = 4\nfifth = 5\n")
    assert authors(home, "shop/f.py") == "--a-b"


def test_the_committed_version_places_an_edit_whose_text_occurs_twice(home, shop):
    log_session(home, "a", 10, edit("f.py", "2", "1"), cwd=shop)
    home.write("shop/f.py", MINE.replace("2", "1"))
    assert authors(home, "shop/f.py") == "-a"


@pytest.mark.slow
def test_lines_are_followed_through_a_symbolic_link_and_a_persons_rename(home, shop):
    (home.path / "link").symlink_to(shop)
    log_session(home, "a", 10, edit("f.py", MINE, MORE), cwd=home.path / "link")
    commit(shop, "Third", {"f.py": MORE}, second=20)
    git(shop, "mv", "f.py", "g.py")
    commit(shop, "Rename", {}, second=30)
    assert authors(home, "shop/g.py") == "--a"
    assert authors(home, "link/g.py") == "--a"


@pytest.mark.slow
def test_a_worktrees_edits_count_where_they_were_merged_even_after_it_is_gone(home, shop):
    git(shop, "worktree", "add", "-q", "../side")
    log_session(home, "a", 10, edit("f.py", MINE, MORE), edit("f.py", "first", "unmerged"), cwd=home.path / "side")
    home.write("shop/f.py", MORE)
    assert authors(home, "shop/f.py") == "--a"
    git(shop, "worktree", "remove", "../side")
    assert authors(home, "shop/f.py") == "--a"


@pytest.mark.slow
def test_a_moved_checkout_keeps_its_history(home, shop):
    log_session(home, "a", 10, write("draft.py", MINE), cwd=shop)
    home.sessions()
    moved = shop.rename(home.path / "moved")
    log_session(home, "b", 20, edit("draft.py", MINE, MORE), cwd=moved)
    assert "".join(home.client.recover("moved/draft.py", fresh=True)) == MORE


def test_the_command_takes_lines_after_a_name_with_a_colon(home):
    log_session(home, "a", 10, write("a b:1", MORE))
    home.write("a b:1", MORE)
    assert [line["line"] for line in home.json("why", "a b:1")["lines"]] == [1, 2, 3]
    shown = home.run("why", "a b:1:2-3").stdout
    assert "2 │ second = 2" in shown
    assert "first" not in shown
    assert "do a" in shown


@pytest.mark.slow
def test_a_commit_is_read_from_git(home, shop):
    log_session(home, "a", 10, edit("f.py", MINE, MORE), shell("git commit -qam 'Add a third'"), cwd=shop)
    full_hash = commit(shop, "Add a third", {"f.py": MORE}, second=12, committed=500)
    answer = home.json("why", "--commit", ":/third", "--project", "shop")
    (session,) = answer["sessions"]
    assert answer["commit"] == full_hash
    assert session["evidence"] == ["subject", "time", "files", "edits"]
    assert session["files"] == ["f.py"]
    assert list(home.client.why_commit("HEAD~1", project="shop")) == []


@pytest.mark.parametrize("rev", ["--all", "--output=made", "nowhere", "HEAD:f.py", "HEAD\nHEAD"])
def test_what_names_no_commit_is_refused(home, shop, rev):
    with pytest.raises(BacktrailError) as refusal:
        home.client.why_commit(rev, project="shop").finish()
    assert refusal.value.reason == "BAD_REV"
    assert not (shop / "made").exists()


@pytest.mark.slow
def test_recover_builds_on_the_commit_that_the_edits_fit(home, shop):
    log_session(home, "a", 10, edit("f.py", MINE, MORE), cwd=shop)
    base = commit(shop, "Third", {"f.py": MORE}, second=20)
    log_session(home, "b", 30, edit("f.py", "first", "one"), shell("ruff format ."), cwd=shop)
    (shop / "f.py").unlink()
    done = home.run("recover", "shop/f.py")
    assert done.stdout == MORE.replace("first", "one")
    assert base[:12] in done.stderr
    assert "ruff format" in done.stderr


def test_out_writes_unmasked_text_and_overwrites_only_by_force(home):
    log_session(home, "a", 10, write("env", "password=hunter2222\r\n"))
    kept = home.write("kept", "mine")
    assert home.run("recover", "env", "--out", kept).returncode == 4
    assert kept.read_text() == "mine"
    assert home.run("recover", "env", "--out", kept, "--force").stdout == ""
    assert kept.read_bytes() == b"password=hunter2222\r\n"


def test_a_persons_commit_with_the_subject_of_an_agents_earlier_one_is_not_the_agents(home, shop):
    log_session(home, "a", 10, edit("f.py", MINE, MORE), shell("git commit -qam wip"), cwd=shop)
    commit(shop, "wip", {"f.py": MORE}, second=300)
    commit(shop, "wip", {"f.py": MORE + "fourth = 4\n"}, second=900)
    (waited,) = home.client.why_commit("HEAD~1", project="shop", fresh=True)
    assert waited.evidence == ["subject", "files", "edits"]
    assert list(home.client.why_commit("HEAD", project="shop")) == []


def test_a_repository_without_commits_is_no_fault(home):
    git(home.path, "init", "-q")
    log_session(home, "a", 10, write("f.py", MINE))
    home.write("f.py", MINE)
    assert home.client.why("f.py", fresh=True).finish().notes == []
