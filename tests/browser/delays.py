"""Making a tab's requests late, so that a race shows on an idle machine too."""

from contextlib import contextmanager

_LATENCY_MS = 50


def delay_requests(page):
    """Let a page's scripts come well after its text. `goto` and `wait_for_url` wait for them; `expect` does not."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    devtools.send("Network.emulateNetworkConditions", {"latency": _LATENCY_MS, **unlimited})


@contextmanager
def held_requests(page, pattern):
    """Keep the requests that match a pattern waiting until the block ends."""
    held = []
    is_holding = True

    def hold(route):
        if is_holding:
            held.append(route)
        else:
            route.continue_()

    page.route(pattern, hold)
    yield
    is_holding = False
    for route in held:
        route.continue_()
