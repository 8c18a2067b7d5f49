from backtrail_service.redaction.masking import masker
from tests.support.logs import plain
from tests.survival.hostile import REPEATED, repeated

SECRET = " \n then password=hunter22"


def test_a_secret_is_masked_after_each_hostile_text():
    for name in REPEATED:
        assert "hunter22" not in masker().mask(repeated(name, 5000) + SECRET), name


def test_texts_that_would_take_a_quadratic_masker_minutes_are_masked(home):
    names = ("vendor keys in one word", "unclosed keys")
    home.jsonl("logs/a.jsonl", [plain(repeated(name, 2_500_000) + SECRET) for name in names])
    assert [record.text[-12:] for record in home.records(paths="logs")] == ["password=***"] * len(names)
