"""A proxy on loopback that stands before a test's own OpenSearch node, which has neither TLS nor passwords."""

import base64
import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if proxy.login and self.headers.get("Authorization") != f"Basic {base64.b64encode(proxy.login).decode()}":
            self.answer(401, b"{}")
            return

        def forward():
            with closing(http.client.HTTPConnection(proxy.node, timeout=120)) as link:
                link.request(self.command, self.path, body, {"Content-Type": "application/json"})
                response = link.getresponse()
                return response.status, response.read()

        self.answer(*proxy.intercept(self.path, forward))

    do_GET = do_POST = do_PUT = relay  # noqa: N815

    def answer(self, status, body):
        with suppress(OSError):  # the gateway has left
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(node_url, tls=None, login=b""):
    """Yield a proxy with its `url`.

    Set its `intercept` to a function of a path and of `forward`, which asks the node. Both return a status and a body.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.node = urlsplit(node_url.split(",")[0]).netloc
        proxy.login = login
        proxy.intercept = lambda path, forward: forward()
        proxy.url = f"{'https' if tls else 'http'}://127.0.0.1:{proxy.server_port}"
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
