"""The list of sessions, and transcripts."""

from pathlib import Path

from playwright.sync_api import expect

from backtrail.web.addresses import link, pointer_link
from tests.browser.checks import HOSTILE, assert_usable
from tests.browser.delays import held_requests
from tests.browser.invented import SECRET
from tests.support.logs import CLAUDE, claude, claude_reply, tool_result, tool_use

CLIPBOARD = ["clipboard-read", "clipboard-write"]


def write_numbered(site, session, count):
    rows = [claude("user", f"{session}{n}", f"message {n}.", n, session) for n in range(1, count + 1)]
    site.home.jsonl(f"{CLAUDE}/{session}.jsonl", rows)
    return rows, site.home.records(sessions=session)


def test_the_list_has_pages_and_leads_to_a_transcript(page, invented):
    page.goto("/sessions")
    assert_usable(page)
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("navigation", name="Pages")).to_contain_text("101 to")
    page.locator(".listing a").first.click()
    expect(page.locator(".prompt").first).to_be_visible()


def test_a_transcript_shows_markdown_diffs_failures_and_costs(page, site, invented):
    page.goto(link("/sessions/read", id=invented.fix.id))

    expect(page.locator(".prose strong")).to_have_text(["new charge"])
    expect(page.locator(".prose td").first).to_have_text("Timeout, then success")
    expect(page.locator(".prose .code .s2").first).to_be_visible()
    expect(page.locator(".diff del")).to_contain_text("json=body)")
    expect(page.locator(".diff ins")).to_have_count(3)
    failure = page.locator(".step.failed")
    expect(failure.locator("summary")).to_contain_text("exit 1")
    expect(failure.locator(".result")).to_be_hidden()
    failure.locator("summary").press("Enter")
    expect(failure.locator(".result")).to_contain_text("1 failed, 47 passed")
    cost = site.home.client.stats(sessions=invented.fix.id).finish().totals.cost_estimated
    expect(page.locator(".cost")).to_contain_text(f"${cost:.2f}")
    expect(page.locator(".relatives .tag")).to_have_count(2)
    assert_usable(page)


def test_sub_agents_and_forks_are_linked_both_ways(page, invented):
    for relation, child in (("subagent", invented.subagent), ("fork", invented.fork)):
        page.goto(link("/sessions/read", id=invented.fix.id))
        page.locator(".relatives li", has=page.get_by_text(relation, exact=True)).get_by_role("link").click()
        page.wait_for_url(link("/sessions/read", id=child.path.stem))
        page.get_by_role("link", name="its parent").click()
        page.wait_for_url(link("/sessions/read", id=invented.fix.id))


def test_resume_and_hand_off_are_copied_and_an_export_is_saved(open_tab, site, invented):
    page = open_tab(site, permissions=CLIPBOARD)
    name = invented.leak.id
    page.goto(link("/sessions/read", id=name))
    expected = {"Resume": f"backtrail resume {name}", "Hand-off": site.home.client.handoff(name).finish().text}
    for button, text in expected.items():
        page.evaluate("document.getElementById('toast').replaceChildren()")
        page.get_by_role("button", name=button).click()
        expect(page.locator("#toast")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == text
    with page.expect_download() as download:
        page.get_by_role("link", name="Markdown").click()
    saved = Path(download.value.path()).read_text()
    assert saved == site.home.run("session", name, "--export", "md").stdout
    assert SECRET not in saved + page.content()


def test_a_messages_link_is_its_pointer_and_says_when_the_text_has_changed(page, site):
    rows, records = write_numbered(site, "cited", 3)
    page.goto("/sessions/read?id=cited")
    page.get_by_role("link", name="Link to message 2").click()
    page.wait_for_url(pointer_link(records[1].pointer))
    expect(page.locator("[data-cited]")).to_contain_text("message 2.")

    rows[1]["message"]["content"] = "rewritten"
    site.home.jsonl(f"{CLAUDE}/cited.jsonl", rows)
    site.home.records(sessions="cited")
    page.reload()
    expect(page.locator(".verdict")).to_contain_text("The cited text has changed")
    expect(page.locator("[data-cited]")).to_have_count(0)
    assert page.goto(pointer_link("log:nobody#seq=1@0123abcd")).status == 404


def test_a_long_session_opens_anywhere_and_scrolls_without_gaps(page, site):
    write_numbered(site, "long", 2000)
    page.goto("/sessions/read?id=long&at=1001")
    expect(page.get_by_text("message 1001.")).to_be_in_viewport()
    page.get_by_text("message 1000.").wait_for(state="attached")
    expect(page.get_by_text("message 1001.")).to_be_in_viewport()

    page.mouse.move(600, 400)
    for number in range(1000, 639, -15):
        page.mouse.wheel(0, -1)
        page.get_by_text(f"message {number}.").scroll_into_view_if_needed()
    expect(page.get_by_text("message 1001.")).to_have_count(0)
    numbers = page.locator(".record").evaluate_all("all => all.map(each => Number(each.dataset.number))")
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    page.wait_for_url(lambda address: 600 <= int(address.rpartition("at=")[2]) <= 640)
    page.reload()
    expect(page.get_by_text("message 640.")).to_be_in_viewport()


def test_a_live_session_is_followed_only_by_a_reader_at_its_end(page, site):
    write_numbered(site, "live", 79)
    page.goto("/sessions/read?id=live&at=end")
    expect(page.get_by_text("message 79.")).to_be_in_viewport()

    site.home.append(f"{CLAUDE}/live.jsonl", [claude("user", f"n{n}", f"news {n}.", 99, "live") for n in range(3)])
    expect(page.get_by_text("news 2.")).to_be_in_viewport()

    page.mouse.move(600, 400)
    page.mouse.wheel(0, -1500)
    expect(page.get_by_text("news 0.")).not_to_be_in_viewport()
    site.home.append(f"{CLAUDE}/live.jsonl", [claude("user", "last", "the last", 100, "live")])
    expect(page.locator("#total")).to_have_text("83")
    expect(page.get_by_text("the last")).not_to_be_in_viewport()


def test_a_reader_who_scrolls_up_while_news_are_fetched_is_left_there(page, site):
    write_numbered(site, "busy", 50)
    page.goto("/sessions/read?id=busy&at=end")
    expect(page.get_by_text("message 50.")).to_be_in_viewport()

    with held_requests(page, "/sessions/page?*"):
        with page.expect_request("/sessions/page?*"):
            site.home.append(f"{CLAUDE}/busy.jsonl", [claude("user", "late", "the news", 99, "busy")])
        page.get_by_text("message 5.").scroll_into_view_if_needed()

    expect(page.get_by_text("the news")).to_be_attached()
    expect(page.get_by_text("message 5.")).to_be_in_viewport()


def test_log_text_stays_text_on_every_page(page, site):
    text = f"{HOSTILE} ![picture](http://127.0.0.1:1/a.png)\n```html\n{HOSTILE}\n```"
    calls = [tool_use("c1", command=text), tool_use("c2", "Write", file_path=f"/work/{HOSTILE}", content=text)]
    failed = tool_result("c1", f"Exit code 1\n{text}") | {"is_error": True}
    facts = {"session": "odd", "cwd": f"/work/{HOSTILE}", "gitBranch": HOSTILE}
    rows = [claude("user", "h1", text, **facts), claude_reply("h2", calls, 1, **facts)]
    site.home.jsonl(f"{CLAUDE}/odd.jsonl", [*rows, claude("user", "h3", [failed], 2, **facts)])
    site.home.records(sessions="odd")
    memory = site.home.client.memory.write(text, tags="<i>").memory
    day = "since=2026-03-01&until=2026-03-01"
    for address in (
        *(f"{path}?{day}" for path in ("/sessions", "/usage", "/usage/sessions", "/files")),
        *("/?since=2026-03-01", "/sessions/read?id=odd", "/memories", f"/memories/{memory.id}"),
        link("/search", q=HOSTILE),
    ):
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text("<script>document.title")
        assert page.locator("main :is(script, img, [onerror], [href^=javascript])").count() == 0, address
        assert page.title().endswith("backtrail")
