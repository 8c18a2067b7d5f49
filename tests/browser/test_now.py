"""The live board."""

from playwright.sync_api import expect

from tests.browser.checks import assert_usable
from tests.browser.invented import ERROR, QUESTION


def test_those_that_ask_or_failed_come_first_and_clashes_are_named(page, invented):
    page.goto("/")

    expect(page.get_by_role("heading", level=2)).to_contain_text(["1 clash", "Needs you", "Working", "Finished"])
    expect(page.get_by_role("region", name="Needs you").locator(".detail")).to_have_text([QUESTION, ERROR])
    expect(page.get_by_role("region", name="1 clash")).to_contain_text("src/useSearch.ts")
    assert_usable(page)


def test_a_filter_is_in_the_address_and_back_undoes_it(page, invented):
    page.goto("/")
    page.get_by_label("Agent").fill("codex")
    page.keyboard.press("Enter")
    page.wait_for_url("/?agent=codex")
    expect(page.get_by_role("article")).to_have_count(2)
    page.go_back()
    expect(page.get_by_role("article")).to_have_count(5)


def test_the_board_changes_without_a_reload_and_keeps_the_focus(page, invented):
    page.goto("/")
    page.keyboard.press("j")
    focused = page.get_by_role("link", name="Add partial refunds")
    expect(focused).to_be_focused()
    page.evaluate("window.isSamePage = true")

    invented.done.prompt("Release it")
    invented.done.ask("Is this version 2.0 or 1.9?")
    invented.done.save()

    expect(page.get_by_role("region", name="Needs you")).to_contain_text("Is this version 2.0 or 1.9?")
    expect(focused).to_be_focused()
    assert page.evaluate("window.isSamePage")


def test_keys_lead_to_each_section_and_the_theme_is_kept(page, invented):
    page.goto("/")
    page.get_by_role("button", name="Light or dark").click()
    page.keyboard.type("gu")
    page.wait_for_url("/usage")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
