"""What the fuzzers in tests/fuzz have found."""

from tests.support.logs import OPENCODE, OPENCODE_SCHEMA


def test_a_session_whose_id_is_null_costs_no_other(home):
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[(None, None, "/", "no id", 1), (b"\xff", None, "/", "a blob", 1), ("ses", None, "/", "whole", 1)],
        message=[("m", "ses", 1, 1, {"role": "user"})],
        part=[("p", "m", "ses", 1, {"type": "text", "text": "lamp"})],
    )
    assert home.search("lamp") == ["lamp"]
    assert home.coverage().bad_lines == 2
    assert home.skipped() == {}


def test_an_id_that_cannot_be_a_file_name_costs_no_other_message(home):
    storage = ".local/share/opencode/storage"
    home.write(f"{storage}/session/p/ses.json", {"id": "ses", "title": "t", "time": {"created": 1}})
    for name, message in (("odd", "\ud83d"), ("m", "m")):
        home.write(f"{storage}/message/ses/{name}.json", {"id": message, "sessionID": "ses", "role": "user"})
    home.write(f"{storage}/part/m/p.json", {"id": "p", "type": "text", "text": "lamp"})
    assert home.search("lamp") == ["lamp"]
