"""Who is let in."""

import subprocess

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.harness import PROGRAM
from tests.support.sites import Site, closing_site


def test_the_link_works_once_and_becomes_a_strict_cookie(open_tab, site):
    with closing_site(Site(site.home)) as fresh:
        page = open_tab(fresh)
        page.goto(fresh.link)
        assert page.url == f"{fresh.url}/"
        [cookie] = page.context.cookies()
        assert cookie["httpOnly"]
        assert cookie["sameSite"] == "Strict"

        stranger = open_tab(fresh)
        assert stranger.goto(fresh.link).status == 401
        expect(stranger.get_by_role("heading")).to_have_text("This browser is not signed in")


@pytest.mark.parametrize("path", ["/", "/search/results?q=a", "/now/events", "/static/page.js", "/?token=guess", "/x"])
def test_a_request_without_the_cookie_gets_401(site, path):
    assert site.get(path, headers={"Cookie": ""}).status == 401


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("GET", {"Host": "rebound.example"}),
        ("GET", {"Origin": "http://127.0.0.1:1"}),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}),
        ("POST", {"Origin": "null"}),
        ("POST", {}),
    ],
)
def test_a_request_from_elsewhere_gets_403_even_with_the_cookie(site, method, headers):
    assert site.get("/memories/1", method=method, headers=headers).status == 403


@pytest.mark.parametrize("path", ["/search", "/nowhere", "/static/page.js"])
def test_every_response_has_a_strict_policy(site, path):
    policy = site.get(path).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_it_listens_on_loopback_only(site):
    sockets = psutil.Process(site.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_a_port_that_is_taken_is_refused(site):
    done = subprocess.run([PROGRAM, "web", "--no-open", "--port", str(site.port)], capture_output=True, text=True)
    assert done.returncode != 0
    assert "it is taken" in done.stderr
