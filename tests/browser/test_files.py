"""`why` as an annotated file."""

from playwright.sync_api import expect

from backtrail.web.addresses import link
from tests.browser.checks import assert_usable
from tests.browser.invented import SECRET


def test_each_line_has_the_prompt_behind_it_and_leads_to_its_edit(page, invented):
    page.goto("/files")
    page.get_by_role("searchbox").fill(str(invented.folder("checkout") / "payments/client.py"))
    page.keyboard.press("Enter")

    run = page.locator(".run", has_text="Idempotency-Key")
    expect(run.locator(".asked")).to_contain_text("Customers are charged twice")
    expect(run.locator("[data-line]")).to_have_count(3)
    assert_usable(page)
    run.get_by_role("link").click()
    expect(page.locator("[data-cited] ins").nth(1)).to_contain_text("Idempotency-Key")


def test_recent_files_are_offered_and_shown_masked(page, invented):
    page.goto("/files")
    assert_usable(page)
    page.get_by_role("link", name="release.env").click()
    expect(page.locator(".annotated")).to_contain_text("GITHUB_TOKEN=***")
    assert SECRET not in page.content()


def test_a_range_shows_only_its_lines(page, invented):
    page.goto(link("/files", path=f"{invented.folder('checkout')}/payments/client.py:7-8"))
    assert page.locator("[data-line]").evaluate_all("all => all.map(each => each.id)") == ["L7", "L8"]


def test_an_empty_file_and_a_missing_one_are_explained(page, site, invented):
    site.home.write("empty.py", "")
    assert page.goto("/files?path=empty.py").status == 200
    expect(page.get_by_role("main")).to_contain_text("0 of 0 lines")
    assert page.goto("/files?path=missing.py").status == 404
    expect(page.locator("main .notice:visible")).to_contain_text("missing.py")
