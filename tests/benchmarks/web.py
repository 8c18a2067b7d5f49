"""The browser view in Chromium: searching as one types, and a very long session."""

import os
import shutil
import statistics
import tempfile
from contextlib import contextmanager
from itertools import islice

from tests.benchmarks.bench import limit_row, row, scratch_daemon
from tests.benchmarks.corpus import Writer, encoded
from tests.benchmarks.searching import QUESTION, RARE
from tests.support.sites import started_site

_MESSAGES = 40_000
"""Twice what the target names."""
_QUERIES = (RARE, "return", "灰度", "ECONNRESET while draining", "raise ValueError", "the class method")
_KEY_PAUSE_MS = 120
_FRAMES = 600
_PIXELS_A_FRAME = 40
_LONG_FRAME_MS = 50

# Resolves to the time from the last key until the frame that shows its results.
_TIME_RESULTS = """query => {
  let typedAt;
  const results = document.getElementById("results");
  document.addEventListener("input", (event) => (typedAt = event.timeStamp));
  window.shown = new Promise((resolve) => new MutationObserver(() => {
    if (results.dataset.query !== query) return;
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - typedAt)));
  }).observe(results, { attributeFilter: ["data-query"] }));
}"""
_TIME_FIRST_FRAME = """addEventListener("DOMContentLoaded", () => {
  window.drawn = new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
})"""
# Resolves to each frame's time, and to the number of frames in which the next page was not there yet.
_SCROLL = """async ([frames, pixels]) => {
  const times = [];
  let stalls = 0;
  let last = await new Promise(requestAnimationFrame);
  while (times.length < frames) {
    const before = scrollY;
    scrollBy(0, pixels);
    if (scrollY === before) stalls++;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return [times, stalls];
}"""


def measure(corpus):
    with _long_session(corpus) as session, scratch_daemon(corpus) as home:
        home.matches(QUESTION, ranked=True, limit=1)  # so that no index is being built beside what is timed
        with started_site(home) as site, _tab(site) as page:
            _typing(page)
            _opening(page, home, session)
            _scrolling(page, session)
            _other_pages(page)


@contextmanager
def _long_session(corpus):
    """Add a long session to the corpus for the while, and yield its id."""
    writer = Writer(2)
    session = writer.uuid()
    log = corpus / f".claude/projects/-long/{session}.jsonl"
    log.parent.mkdir()
    try:
        log.write_bytes(encoded(islice(writer.claude(session, str(corpus / "work/long"), _MESSAGES), _MESSAGES)))
        yield session
    finally:
        shutil.rmtree(log.parent)


@contextmanager
def _tab(site):
    from playwright.sync_api import sync_playwright  # only `make browser` installs it

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), env={"PATH": os.environ["PATH"], "HOME": folder}
        )
        context = browser.new_context(base_url=site.url, viewport={"width": 1280, "height": 860})
        context.add_cookies([{"name": site.cookie.key, "value": site.cookie.value, "url": site.url}])
        context.add_init_script(_TIME_FIRST_FRAME)
        yield context.new_page()
        browser.close()


def _typing(page):
    times = []
    for query in _QUERIES * 4:
        page.goto("/search")
        page.evaluate(_TIME_RESULTS, query)
        page.keyboard.type(query, delay=_KEY_PAUSE_MS)
        times.append(page.evaluate("shown"))
        assert page.locator("mark").count(), query
    limit_row("From the last key to its results on the screen: p50", statistics.median(times), 150, "ms")
    limit_row(f"From the last key to its results on the screen: slowest of {len(times)}", max(times), 150, "ms")


def _drawn_ms(page, address):
    assert page.goto(address).status == 200
    return page.evaluate("drawn")


def _opening(page, home, session):
    total = home.client.transcript(session).finish().total
    assert total >= _MESSAGES, total
    times = []
    for number in range(1, total, total // 11):
        pointer = next(entry for entry in home.client.transcript(session, number=number, page_size=1)).record.pointer
        times.append(_drawn_ms(page, f"/open?pointer={pointer.replace('#', '%23')}"))
        assert page.locator("[data-cited]").is_visible()
        page.wait_for_timeout(1500)  # for the pages around it
    what = f"A session of {total:,} messages opens at a pointer"
    limit_row(f"{what}: p50", statistics.median(times), 1000, "ms")
    limit_row(f"{what}: slowest of {len(times)}", max(times), 1000, "ms")


def _scrolling(page, session):
    page.goto(f"/sessions/read?id={session}&at={_MESSAGES // 2}")
    page.wait_for_timeout(1500)
    times, stalls = page.evaluate(_SCROLL, [_FRAMES, _PIXELS_A_FRAME])
    slow = sum(time > _LONG_FRAME_MS for time in times)
    figures = f"p50 {statistics.median(times):.0f} ms; {slow} over {_LONG_FRAME_MS} ms; {stalls} waited for a page"
    row(f"{_FRAMES} frames of scrolling it by {_PIXELS_A_FRAME} pixels", figures)


def _other_pages(page):
    for address in ("/", "/sessions", "/usage", "/files"):
        limit_row(f"`{address}` opens in", statistics.median(_drawn_ms(page, address) for _ in range(3)), None, "ms")
