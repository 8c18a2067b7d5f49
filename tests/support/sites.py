"""A real `backtrail web` on loopback."""

import http.client
import json
import subprocess
from contextlib import closing, contextmanager
from http.cookies import SimpleCookie
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.harness import PROGRAM

_PATIENCE_S = 60


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Site:
    """The server for one home. The process's environment must point at that home when it starts."""

    def __init__(self, home, *flags):
        self.home = home
        command = [PROGRAM, "web", "--no-open", "--json", "--port", "0", *map(str, flags)]
        self.process = subprocess.Popen(command, cwd=home.path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        line = self.process.stdout.readline()
        assert line, "the server did not start"
        self.link = json.loads(line)["url"]
        self.port = urlsplit(self.link).port
        self.url = f"http://127.0.0.1:{self.port}"
        self.cookie = None

    def sign_in(self):
        """Spend the link, and keep the cookie."""
        reply = self.get(self.link.removeprefix(self.url))
        [self.cookie] = SimpleCookie(reply.headers["set-cookie"]).values()

    @contextmanager
    def opened(self, path, method="GET", body=None, headers=None):
        """Yield the response to a request, which carries the cookie once there is one. No redirect is followed."""
        cookie = {"Cookie": f"{self.cookie.key}={self.cookie.value}"} if self.cookie else {}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=_PATIENCE_S)) as connection:
            connection.request(method, path, body, cookie | (headers or {}))
            yield connection.getresponse()

    def get(self, path, **options):
        with self.opened(path, **options) as response:
            return Reply(response.status, response.headers, response.read().decode())

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(_PATIENCE_S)
        finally:
            self.process.kill()
            self.process.stdout.close()


@contextmanager
def started_site(home, *flags):
    """Yield a running server that has been signed in to."""
    with closing_site(Site(home, *flags)) as site:
        site.sign_in()
        yield site


@contextmanager
def closing_site(site):
    try:
        yield site
    finally:
        site.stop()
