"""A long answer lists its records first, and reads them later."""

from contextlib import closing

from backtrail_service.redaction.masking import masker
from backtrail_service.store.read import pages
from backtrail_service.store.schema import open_for_reading
from backtrail_service.store.selection import Selection
from tests.support.logs import claude

LOG = ".claude/projects/-work/s1.jsonl"


def test_a_page_holds_what_is_in_its_slots_when_it_is_read(home):
    home.jsonl(LOG, [claude("user", name, name) for name in ("kept", "edited", "removed", "last")])
    home.records()
    with closing(open_for_reading(str(home.data / "store.db"))) as db:
        query = "SELECT s.source, s.id FROM sessions s JOIN files f ON f.id = s.file WHERE f.path = ?"
        ((source, session),) = db.execute(query, (bytes(home.path / LOG),))
        selection = Selection(sources=(source,))
        (slots,) = pages._find_slots(db, selection, [session])
        texts = {"kept": "kept", "edited": "anew", "last": "last"}
        home.jsonl(LOG, [claude("user", name, words) for name, words in texts.items()])
        home.records()
        page = pages._read(selection, slots, masker(), list, db)
    assert [record.text for record in page] == ["kept", "anew", "last"]
