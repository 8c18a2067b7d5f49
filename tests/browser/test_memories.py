"""Finding, reading and changing memories."""

import pytest
from playwright.sync_api import expect

from tests.browser.checks import assert_usable
from tests.browser.invented import SECRET


@pytest.fixture
def memories(site):
    return site.home.client.memory


def edit(page, **fields):
    page.get_by_text("Edit", exact=True).click()
    for label, value in fields.items():
        page.get_by_label(label.capitalize()).fill(value)
    page.get_by_role("button", name="Save").click()


def test_a_memory_is_found_with_its_evidence_and_history(page, site, memories, invented):
    [match] = site.home.matches("looked like")
    written = memories.write("A retry carries a key", evidence=match.record.pointer, cwd=invented.folder("checkout"))
    memories.update(written.memory.id, text="Every retry carries a key", all_scopes=True)
    page.goto("/memories")
    page.get_by_role("searchbox").fill("retry")
    page.keyboard.press("Enter")
    page.wait_for_url("/memories?q=retry")
    assert_usable(page)
    page.get_by_role("link", name="Every retry carries a key").click()

    expect(page.locator("figure")).to_contain_text("A retry after a timeout")
    expect(page.locator("figure .tag")).to_have_text("as cited")
    expect(page.locator(".history p")).to_have_text(["Every retry carries a key", "A retry carries a key"])
    assert_usable(page)
    page.get_by_role("button", name="Go back to revision 1").click()
    expect(page.locator(".text")).to_have_text("A retry carries a key")


def test_pin_edit_and_forget(page, memories):
    memory = memories.write("Staging is on port 8443").memory
    page.goto(f"/memories/{memory.id}")
    page.get_by_role("button", name="Pin").click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    edit(page, text="Staging is on\nport 9443 (测试)", tags="ops, ports")
    expect(page.locator(".text")).to_contain_text("9443")

    stored = memories.show(memory.id)
    assert stored.pinned
    assert stored.text == "Staging is on\nport 9443 (测试)"
    assert stored.tags == ["ops", "ports"]
    page.get_by_text("Forget", exact=True).click()
    page.get_by_role("button", name="Forget for good").click()
    page.wait_for_url("/memories")
    assert memory.id not in [each.id for each in memories.list()]


def test_a_conflict_shows_both_texts_and_overwrites_nothing(page, memories):
    memory = memories.write("Deploy on Tuesdays").memory
    page.goto(f"/memories/{memory.id}")
    memories.update(memory.id, text="Deploy on Mondays")
    edit(page, text="Deploy on Fridays")

    expect(page.locator(".memory [role=alert]")).to_contain_text("changed this memory meanwhile")
    expect(page.locator(".text")).to_have_text("Deploy on Mondays")
    expect(page.get_by_label("Text")).to_have_value("Deploy on Fridays")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".text")).to_have_text("Deploy on Fridays")


def test_a_refused_text_stays_in_the_form(page, memories):
    page.goto(f"/memories/{memories.write('Otters hold hands').memory.id}")
    edit(page, text="long " * 500)
    expect(page.locator(".memory [role=alert]")).to_contain_text("2,000")
    expect(page.get_by_label("Text")).to_have_value("long " * 500)


def test_changing_the_tags_leaves_a_masked_secret_as_it_is(page, memories):
    memory = memories.write(f"The bot's token is {SECRET}").memory
    page.goto(f"/memories/{memory.id}")
    edit(page, tags="bot")
    expect(page.locator(".heading .tag")).to_have_text("bot")
    assert SECRET not in page.content()
    assert SECRET in memories.show(memory.id, no_redact=True).text


def test_near_duplicates_are_pointed_out(page, memories):
    first = memories.write("The nightly backup runs at two and takes an hour").memory
    memories.write("The nightly backup runs at two and takes one hour", force=True)
    page.goto("/memories")
    expect(page.locator("[data-part]")).to_contain_text("says nearly the same as")
    expect(page.locator("[data-part]")).to_contain_text(f"#{first.id}")
