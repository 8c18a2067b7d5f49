"""Charts, and the sessions behind their figures."""

import json
import re
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.checks import assert_usable


def stats(site, *flags):
    return json.loads(site.home.run("stats", "--json", *flags).stdout)


def cost_tile(page):
    return page.locator(".tiles dd").first


def test_the_page_is_usable(page, invented):
    page.goto("/usage")
    expect(page.get_by_text("pytest -q")).to_be_visible()
    assert_usable(page)
    page.get_by_role("link", name="All sessions by cost").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sessions by cost")
    assert_usable(page)


@pytest.mark.parametrize("by", ["model", "agent", "project"])
def test_the_figures_equal_stats_and_each_leads_to_its_sessions(page, site, invented, by):
    since = date.today() - timedelta(days=7)
    expected = stats(site, "--by", by, "--since", str(since))
    page.goto(f"/usage?since={since}")
    page.get_by_role("navigation", name="Grouping").get_by_text(by.capitalize()).click()
    page.wait_for_url(f"/usage?since={since}&by={by}")

    expect(cost_tile(page)).to_have_text(f"${expected['cost_estimated']:,.2f}")
    expect(page.locator(".tiles")).to_contain_text(f"{expected['tokens_out']:,} out")
    dearest_first = sorted(expected["groups"], key=lambda group: -group["cost_estimated"])
    costs = [f"${group['cost_estimated']:,.2f}" for group in dearest_first]
    expect(page.locator(".groups tbody td:last-child")).to_have_text(costs)
    page.locator(".groups a").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sessions by cost")
    expect(cost_tile(page)).to_have_text(costs[0])


def test_a_column_leads_to_the_sessions_of_its_period_by_keyboard(page, invented):
    page.goto("/usage?agent=codex")
    page.locator(".plot a").last.focus()
    page.keyboard.press("ArrowLeft")
    title = page.evaluate("document.activeElement.querySelector('title').textContent")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sessions by cost")
    expect(cost_tile(page)).to_contain_text(re.search(r"\$[\d.,]+", title)[0])


def test_a_day_of_the_calendar_leads_to_its_messages(page, invented):
    page.goto("/usage")
    day = page.locator(".calendar a").nth(20)
    messages = day.locator("title").text_content().partition(": ")[2]
    day.click()
    expect(page.locator(".tiles .meta").last).to_have_text(messages)


def test_a_failing_command_leads_to_each_of_its_failures(page, site, invented):
    failures = len(list(site.home.client.commands("npm run build", failed=True)))
    page.goto("/usage")
    row = page.get_by_role("link", name="npm run build")
    expect(row).to_contain_text(f"{failures}×")
    row.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{failures} failures")
    assert_usable(page)
    page.locator(".listing a").first.click()
    expect(page.locator("[data-cited]")).to_contain_text("Cannot find module")
