"""`backtrail web --hub`."""

from playwright.sync_api import expect

from tests.browser.invented import QUESTION, write_home
from tests.support.hubs import push, started_hub
from tests.support.sites import started_site


def test_every_view_works_on_a_hub_and_its_loss_is_told(open_tab, own, tmp_path_factory):
    invented = write_home(own.path)
    own.client.memory.write("Kept on this machine")
    with started_hub(tmp_path_factory.mktemp("hub")) as hub:
        hub.join(own, "laptop", read="all")
        push(own)
        with started_site(own, "--hub") as site:
            page = open_tab(site)
            for address, text in {
                "/search?q=looked+like&machine=laptop": "claude@laptop",
                "/sessions": "codex@laptop",
                f"/sessions/read?id={invented.fix.id}&machine=laptop": "Resume on laptop",
                "/usage?by=machine": "laptop",
                f"/files?path={invented.folder('checkout')}/payments/client.py": "Customers are charged twice",
                "/memories": "Kept on this machine",
                "/": QUESTION,
            }.items():
                assert page.goto(address).status == 200
                expect(page.get_by_role("main")).to_contain_text(text)

            hub.stop()
            expect(page.get_by_role("alert")).to_contain_text("This page is not up to date")
            assert page.goto("/sessions").status == 503
            expect(page.get_by_role("heading", level=1)).to_have_text("The hub does not answer")
