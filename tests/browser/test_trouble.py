"""The screens for what goes wrong."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.benchmarks.bench import processes
from tests.benchmarks.corpus import write_corpus
from tests.browser.checks import assert_usable
from tests.support.harness import eventually
from tests.support.logs import CLAUDE, claude
from tests.support.sites import started_site


def test_an_unknown_address_gets_a_screen_with_the_navigation(page):
    response = page.goto("/nowhere")

    assert response.status == 404
    expect(page.get_by_role("main")).to_contain_text("There is no page at this address.")
    expect(page.get_by_role("navigation")).to_be_visible()
    assert_usable(page)


@pytest.mark.parametrize("path", ["/", "/search?q=a", "/sessions", "/usage", "/files"])
def test_an_empty_home_says_what_to_do(page, path):
    page.goto(path)
    expect(page.get_by_role("heading", level=1)).to_have_text("No history yet")


@pytest.mark.parametrize(
    "path", ["/sessions?skip=many", "/usage?by=colour", "/open?pointer=x", "/memories/x", "/?since=x"]
)
def test_a_wrong_value_in_an_address_is_named(page, path):
    assert page.goto(path).status == 400
    expect(page.get_by_role("heading", level=1)).to_have_text("That did not work")


@contextmanager
def held_worker(home):
    """Stop a process that reads logs, so that the index lasts as long as the test needs."""
    eventually(lambda: len(processes(home)) > 1)
    _daemon, worker, *_ = processes(home)
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def test_a_first_index_shows_its_progress_and_then_the_page(open_tab, own):
    write_corpus(own.path, megabytes=60)
    with started_site(own) as site:
        with held_worker(own):
            page = open_tab(site)
            page.goto("/sessions")
            expect(page.get_by_role("progressbar", name="Logs read")).to_be_visible()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sessions", timeout=90_000)


def test_a_lost_server_is_told_on_the_page_that_is_open(open_tab, own):
    own.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "hello")])
    with started_site(own) as site:
        page = open_tab(site)
        page.goto("/")
        expect(page.get_by_role("heading", level=1)).to_have_text("Now")
    assert site.process.returncode == 0
    expect(page.get_by_role("alert")).to_contain_text("“backtrail web” has stopped")


def test_a_board_outlives_its_daemon(open_tab, own):
    own.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "before")])
    with started_site(own) as site:
        page = open_tab(site)
        page.goto("/?since=2026-01-01")
        expect(page.get_by_role("article")).to_have_count(1)
        own.stop()
        own.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "u2", "after", session="s2")])
        expect(page.get_by_role("article")).to_have_count(2)
