"""One Chromium and one daemon for the run, a home and a server for each module, and a tab for each test."""

import os
import shutil
from contextlib import ExitStack, chdir

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.delays import delay_requests
from tests.browser.invented import write_home
from tests.conftest import clean_environment, short_folder
from tests.support.cli import call_main
from tests.support.harness import Home
from tests.support.sites import started_site

_PATIENCE_MS = 30_000
_NO_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]

expect.set_options(timeout=_PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need `chromium` on the PATH"
    with short_folder() as folder, sync_playwright() as playwright:
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
        browser = playwright.chromium.launch(executable_path=program, args=_NO_NETWORK, env=variables)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def site(shared_data, tmp_path_factory):
    """A server on an empty home, `site.home`, which the tests of one module share."""
    folder = tmp_path_factory.mktemp("home")
    home = Home(folder, shared_data, run_cli=call_main)
    with clean_environment(folder, shared_data), chdir(folder), started_site(home) as site:
        yield site
        home.disconnect()
    shutil.rmtree(folder, ignore_errors=True)  # or the daemon would go on watching it


@pytest.fixture
def open_tab(browser):
    """Opens a tab that is signed in to a site. An error in a script or a breach of the CSP fails the test."""
    faults = []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with ExitStack() as contexts:

        def open_tab(site, **options):
            context = contexts.enter_context(browser.new_context(base_url=site.url, timezone_id="UTC", **options))
            context.set_default_timeout(_PATIENCE_MS)
            if site.cookie:
                context.add_cookies([{"name": site.cookie.key, "value": site.cookie.value, "url": site.url}])
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", note_breach)
            delay_requests(page)
            return page

        yield open_tab
    assert faults == []


@pytest.fixture
def page(open_tab, site):
    """A blank tab on the module's site: `page.goto("/search")`."""
    return open_tab(site)


@pytest.fixture(scope="module")
def invented(site):
    """Fills the module's home with five months of sessions."""
    written = write_home(site.home.path)
    site.home.client.now().finish()
    return written
