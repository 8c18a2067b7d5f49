"""What every page must pass."""

from axe_playwright_python.sync_playwright import Axe

HOSTILE = '<script>document.title="run"</script><img src=x onerror="document.title=1">[a](javascript:alert(1))'
"""Log text that must stay text."""

_PHONE = {"width": 390, "height": 844}


def assert_usable(page):
    """Check the page as it stands: axe finds nothing in either theme, and it fits a phone."""
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        assert _violations(page) == [], scheme
    before = page.viewport_size
    page.set_viewport_size(_PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= _PHONE["width"]
    page.set_viewport_size(before)


def _violations(page):
    # Preloading fetches style sheets in a way that the CSP forbids.
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    return [f"{rule['id']}: {node['html']}: {node['failureSummary']}" for rule in found for node in rule["nodes"]]
