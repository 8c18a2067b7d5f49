"""Searching as one types."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.checks import assert_usable
from tests.browser.delays import held_requests
from tests.browser.invented import SECRET
from tests.support.logs import CLAUDE


def test_hits_come_while_typing_and_open_at_their_place(page, invented):
    page.goto("/search")
    assert_usable(page)
    page.keyboard.type("looked LIKE", delay=10)

    expect(page.locator("mark")).to_have_text(["looked like"])
    page.wait_for_url("/search?q=looked+LIKE&mode=phrase")
    assert_usable(page)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url("/open?*")

    expect(page.locator("[data-cited]")).to_be_in_viewport()
    expect(page.locator(".verdict")).to_have_text("The marked text is as it was cited.")
    assert page.evaluate("[...CSS.highlights.get('found')].map(String)") == ["looked like"]
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("looked LIKE")
    expect(page.locator("mark")).to_have_text(["looked like"])


def test_what_is_typed_before_the_script_has_come_is_searched(page, invented):
    with held_requests(page, "/static/search.js"):
        page.goto("/search", wait_until="commit")
        page.get_by_role("searchbox").fill("looked like")
    expect(page.locator("mark")).to_have_text(["looked like"])


@pytest.mark.parametrize(
    ("mode", "query"),
    [("Words", "gateway timeout looked"), ("Regex", r"looked\s+li.e"), ("Ranked", "why were customers charged twice")],
)
def test_each_mode_finds_what_a_phrase_does_not(page, invented, mode, query):
    page.goto("/search")
    page.get_by_role("searchbox").fill(query)
    expect(page.locator("#results")).to_contain_text("No matches")
    page.get_by_label(mode).check()
    expect(page.locator("#results")).not_to_contain_text("No matches")
    expect(page.locator(".hits h2").first).to_contain_text("Customers are charged twice")
    page.go_back()
    expect(page.get_by_label("Phrase")).to_be_checked()


def test_filters_give_what_the_daemon_gives(page, site, invented):
    folder = invented.folder("checkout")
    expected = site.home.matches("refund", agents="claude", roles="user", project=folder, since="40d")
    assert 0 < len(expected) < len(site.home.matches("refund"))
    page.goto(f"/search?q=refund&agent=claude&role=user&project={folder}&since=40d")
    assert page.locator(".hit").count() == len(expected)


def test_more_matches_are_one_click_away(page, invented):
    page.goto("/search?q=git+status")
    expect(page.locator(".hit")).to_have_count(30)
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".hit")).to_have_count(120)


def test_a_mistake_is_explained_in_place(page, invented):
    page.goto("/search?mode=regex")
    page.keyboard.type("(a")
    expect(page.locator("#results .notice")).to_contain_text("missing )")
    page.goto("/search?q=a&since=someday")
    expect(page.locator("#results .notice")).to_contain_text("someday")


def test_a_misspelling_gets_a_link_that_matches(page, site, invented):
    site.home.matches("charge", ranked=True)  # spellings come from the ranked index
    page.goto("/search?q=idempotancy")
    page.get_by_role("link", name="idempotency", exact=True).click()
    expect(page.locator("mark").first).to_have_text(re.compile("idempotency", re.IGNORECASE))


def test_a_secret_stays_masked_and_damage_is_told(page, site, invented):
    site.home.write(f"{CLAUDE}/damaged.jsonl", '{"type": "user", "mess\n{"type": "user"}\n')
    site.home.records(sessions=invented.leak.id)
    page.goto("/search?q=its+token+is")
    expect(page.locator(".hit")).to_contain_text("***")
    assert SECRET not in page.content()
    page.get_by_text("This answer does not cover everything").click()
    expect(page.locator(".gaps")).to_contain_text("1 line could not be read")
