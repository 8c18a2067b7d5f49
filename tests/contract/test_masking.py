import pytest

from tests.support.logs import plain

pytestmark = pytest.mark.usefixtures("plain_logs")

RANDOM = "q7Zr2Kx9Lm4Vb8Nc1Td6Wf3Hy5Js0Pg7Ue2Ao9Ri4Xk8Mz1B"
PREFIXES = (
    "sk- sk-ant-api03- sk-proj- rk- ghp_ ghs_ github_pat_ glpat- xoxb- AIza ya29. sk_live_ rk_test_ whsec_ npm_ hf_"
)
BEGIN = "-----BEGIN PRIVATE KEY-----"
END = "-----END PRIVATE KEY-----"

MASKED = {
    **{f"密钥{prefix}{RANDOM[:35]}请保管": "密钥***请保管" for prefix in PREFIXES.split()},
    f"id AKIA{'FAKE0000' * 2}.": "id ***.",
    "eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln ok": "*** ok",
    f"saved {RANDOM} there": "saved *** there",
    f"aws {RANDOM[:13]}/{RANDOM[13:20]}+{RANDOM[20:38]}": "aws ***",
    f"hex {'0a1b2c3d' * 6}": "hex ***",
    f"a {BEGIN}\nRkFLRQ==\n{END} b": "a [PRIVATE KEY REDACTED] b",
    f"a {BEGIN}\n{RANDOM[:20]}\n{RANDOM[20:]}\nand it was cut": "a [PRIVATE KEY REDACTED]\nand it was cut",
    "postgres://app:p@ss:w0rd@db/main": "postgres://app:***@db/main",
    "redis://:hunter22@cache": "redis://:***@cache",
    "Authorization: Bearer abcdefgh": "Authorization: Bearer ***",
    "Authorization: Basic dXNlcjpwYXNz": "Authorization: Basic ***",
    "DB_PASSWORD=hunter2,tail!&x next": "DB_PASSWORD=*** next",
    "AWS_SECRET_ACCESS_KEY = abcdef": "AWS_SECRET_ACCESS_KEY=***",
    "Api-Key: abcdef": "Api-Key=***",
    'password="two words" next': "password=*** next",
    '{"password": "hun\\"ter2", "user": "bob"}': '{"password": "***", "user": "bob"}',
    '{\\"token\\":\\"abcdef\\",\\"a\\":1}': '{\\"token\\":\\"***\\",\\"a\\":1}',
    '{"token":1234567,"secret":"abc def"}': '{"token":***,"secret":"***"}',
    "https://x.test/a?token=abcdef&page=2&api_key=ghijkl": "https://x.test/a?token=***&page=2&api_key=***",
    "password：hunter22，请登录": "password=***，请登录",
}
READABLE = [
    "commit 309b11e3633999440b91057e086fd2e97a2ecaaa and sha256:" + "9f86d081" * 8,
    "rollout-2026-03-01T09-00-00-01a2ae02-a22c-7192-bfb3-0e4d75000d99.jsonl",
    "/home/dev/projects/shop/src/components/checkout/CartTotalSummary/index.tsx",
    "src/main/java/com/example/HTTPServer2/AbstractSingletonProxyFactoryBeanConfigurationTest.java",
    "test_a_fork_inherits_whichever_is_read_first_and_then_some",
    f"https://docs.example.com/document/d/{RANDOM}/edit",
    "http://localhost:3000?user=a@b.test",
    "the bearer of responsibility, a bearer authentication scheme, the task-management disk-partitioning",
    "max_tokens=100000, token: short, if token == previous",
    "=" * 60 + "-" * 60,
]


def test_secrets_are_masked_and_the_rest_stays_readable(home, engine):
    home.jsonl("logs/a.jsonl", [plain(words) for words in [*MASKED, *READABLE]])
    assert [record.text for record in engine.records()] == [*MASKED.values(), *READABLE]
    assert [record.text for record in home.records(no_redact=True)] == [*MASKED, *READABLE]


@pytest.mark.parametrize(
    ("query", "regex"), [("then", False), ("hunter2", False), (r"hunt\w+ then", True), ("RkFL", False)]
)
def test_no_snippet_match_or_title_shows_part_of_a_secret(home, engine, query, regex):
    home.jsonl("logs/a.jsonl", [plain(f"password=hunter2hunter2 then {BEGIN}\nRkFLRQ==\n{END} bye")])
    matches = engine.matches(query, regex=regex, context=5)
    if query != "then" and not engine.keeps_secrets:  # the other queries reach into a secret
        assert matches == []
        return
    (match,) = matches
    shown = f"{match} {engine.sessions()['a']}"
    assert not [secret for secret in ("nter2", "RkF", "BEGIN") if secret in shown]
    assert match.record.text[match.start : match.end] in ("then", "=***", "=*** then", "[PRIVATE KEY REDACTED]")
