import json

import pytest

from tests.support.logs import CLAUDE, claude, claude_reply, plain, tool_result, tool_use

TOKEN = "ghp_" + "q7zr2kx9" * 4
OTHER_TOKEN = "ghp_" + "w3yt5jc1" * 4
RANDOM = "Zk3Vq8Lm2Xr7Tn5Bw9Yc4Hd6Js1Pf0GaQe8Ru3Wo7Ki2N"
KEY_LINES = ("-----BEGIN PRIVATE KEY-----", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "-----END PRIVATE KEY-----")


def secrets(home, **options):
    return list(home.client.secrets(fresh=True, **options))


def test_repeats_of_a_credential_are_one_and_sure_kinds_come_first(home):
    thinking = {"type": "thinking", "thinking": f"I could use {OTHER_TOKEN}"}
    numbered_key = "\n".join(f"{number}\t{line}" for number, line in enumerate(KEY_LINES))
    first = [
        claude("user", "u1", f"Use {TOKEN} with {RANDOM}", 1),
        claude_reply("a1", [thinking, tool_use("c1", command=f'export GITHUB_TOKEN="{TOKEN}"')], 2),
        claude("user", "u2", [tool_result("c1", f"DB_PASSWORD = 'hunter2222'\n{numbered_key}")], 3),
    ]
    texts = (f"\x1b[31m{TOKEN}\x1b[0m", "postgres://me:hunter2222@db", '{"password": "hunter2222"}')
    second = [claude("user", "v1", "\n".join([*texts, *KEY_LINES]), 9, session="s2")]
    home.jsonl(f"{CLAUDE}/s1.jsonl", first)
    home.jsonl(f"{CLAUDE}/s2.jsonl", second)

    found = secrets(home)
    assert [(each.kind, each.confidence, each.count) for each in found] == [
        ("private-key", "sure", 2),
        ("github-token", "sure", 3),
        ("github-token", "sure", 1),
        ("url-password", "likely", 3),
        ("random-string", "guess", 1),
    ]
    token = found[1]
    assert token.first.time == "2026-03-01T09:00:01+00:00"
    assert token.last.time == "2026-03-01T09:00:09+00:00"
    assert sorted(token.sessions) == ["s1", "s2"]
    assert found[2].first.part == "reasoning"
    assert [record.text for record in home.client.open(token.first.pointer)] == ["Use *** with ***"]
    assert [each.kind for each in secrets(home, parts="tool_call")] == ["github-token"]


def test_a_fork_holds_a_credential_without_adding_a_sighting(home):
    home.jsonl(f"{CLAUDE}/parent.jsonl", [claude("user", "shared", TOKEN, 1, session="parent")])
    copy = claude("user", "shared", TOKEN, 1, session="fork")
    home.jsonl(f"{CLAUDE}/fork.jsonl", [copy, claude("user", "own", "Go on", 2, session="fork")])
    (secret,) = secrets(home)
    assert secret.count == 1
    assert sorted(secret.sessions) == ["fork", "parent"]


def test_neither_a_credential_nor_a_digest_is_ever_shown(home):
    home.configure(mask_patterns=["ACME-[0-9]+"])
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", f"{TOKEN} ACME-90210 password=hunter2222")])
    digest = home.records()[0].pointer.rpartition("@")[2]
    table = home.run("secrets", "--no-redact").stdout
    document = home.run("secrets", "--no-redact", "--json", "--brief").stdout
    for hidden in ("q7zr2kx9", "90210", "hunter2", digest):
        assert hidden not in table + document
    assert [each["kind"] for each in json.loads(document)["secrets"]] == ["github-token", "own-pattern", "password"]
    assert table.endswith("backtrail purge -s s1\n")


@pytest.mark.slow
def test_a_long_scan_counts_the_credentials_past_its_limit(home):
    # More pages than are read without workers.
    rows = [plain(f"password=Tr0ub-{number}") for number in range(1020)] + [plain(TOKEN)] * 16_000
    home.jsonl("logs/s.jsonl", rows)
    call = home.client.secrets(paths="logs", fresh=True, limit=1)
    (token,) = call
    _, passwords = call.summary.kinds
    assert token.count == 16_000
    assert passwords.credentials == 1000
    assert passwords.unlisted == 20
