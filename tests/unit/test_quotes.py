"""What is taken from a text is masked wherever the text is."""

import pytest

from backtrail_service.redaction.masking import masker
from backtrail_service.redaction.quotes import MaskedText

KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"


@pytest.mark.parametrize(
    ("text", "part", "expected"),
    [
        ('{"password": "hunter2222"}', "hunter2222", "***"),
        ("log in with password=hunter2222 please", "log in with password=hunt", "log in with password=***"),
        ("DB_PASS=hunter2222", "Is hunter2222 still right?", "Is *** still right?"),
        ('{"password": "p\\u00e4sswort99"}', "use pässwort99", "use ***"),
        (f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----", f"+{KEY_LINE}", "+***"),
        ("nothing here", "token=hunter2222", "token=***"),
        ("é password=hunter2222 && ls é", "ls é", "ls é"),
    ],
)
def test_a_quote_holds_no_secret_of_its_text(text, part, expected):
    assert MaskedText(text.encode(), masker()).quote(part) == expected
