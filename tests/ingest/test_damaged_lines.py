import io
import json

import pytest
import zstandard

from backtrail_service.readers.lines import Lines
from tests.support.logs import CLAUDE, claude, plain

ONE, TWO, THREE = (json.dumps(plain(words)).encode() for words in ("one", "two", "three"))
NESTING = {
    "role": "user",
    "content": [plain("nested"), {"role": "user", "content": json.dumps(plain("quoted"))}],
    "note": 'a, b: [{} \\ é {"',
    "flags": [True, None, -1.5e3, {}],
    "reply": plain("nested too"),
}


def read(content):
    return [row and row["content"] for row in Lines(io.BytesIO(content), "")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (ONE + TWO + b" " + THREE, ["one", "two", "three"]),
        (ONE + b"\xef\xbb\xbf" + TWO + b"\r", ["one", "two"]),
        (ONE + TWO[:20], ["one", None]),
        (ONE + b"rubbish", ["one", None]),
        (b"\0" * 5000 + ONE, ["one", None]),
        (ONE + b"\0\0" + TWO + b"\0", ["one", "two", None]),
        (ONE[:12] + b"\0\0" + TWO, ["two", None]),
        (ONE[:12] + TWO + ONE[:5] + ONE[:20] + THREE, ["two", "three", None]),
        (b'lost its start", "reply": ' + ONE + b"}" + TWO, ["two", None]),
        (b"[" + ONE + b", " + TWO, [None]),
        (b'{"content": "badly quoted ' + ONE + b' here"}', [None]),
        pytest.param(b'{"a":' * 100_000 + b"1}", [None], id="deep"),
        pytest.param(b'{"a":"}' * 100_000, [None], id="endless tears"),
    ],
)
def test_a_damaged_line_gives_its_whole_records_and_counts_once(line, expected):
    assert read(line + b"\n") == expected


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_no_part_of_a_torn_record_passes_for_a_record(separators):
    whole = json.dumps(NESTING, separators=separators).encode()
    for cut in range(1, len(whole)):
        assert read(whole[:cut]) == []
        assert read(whole[:cut] + b"\n") == [None]
        assert read(ONE[:12] + whole[:cut] + b"\n") == [None]
        assert read(whole[:cut] + TWO + b"\n") in (["two", None], [None])


def test_the_record_after_a_torn_one_is_found_wherever_the_tear_is():
    torn = json.dumps(claude("user", "a", [{"type": "text", "text": 'so, {"a": [é]}'}])).encode()
    record = claude("user", "b", "go on")
    third_key = torn.index(b'"%s"' % list(record)[2].encode())
    for cut in range(1, len(torn)):
        is_too_little_to_go_by = cut <= third_key and torn[:cut].rstrip().endswith(b":")
        if not is_too_little_to_go_by:
            assert list(Lines(io.BytesIO(torn[:cut] + json.dumps(record).encode() + b"\n"), "")) == [record, None]


@pytest.mark.slow
def test_reading_a_damaged_file_in_steps_equals_reading_it_once(home):
    steps = [ONE, TWO[:9], TWO[9:], THREE[:15], b"\n", ONE[:12], THREE, b"\n", b"\0\0", ONE + TWO + b"\n"]
    home.write("steps/a.jsonl", b"")
    for count, step in enumerate(steps, 1):
        home.append("steps/a.jsonl", step)
        home.write(f"once{count}/a.jsonl", b"".join(steps[:count]))
        found = [(record.line, record.text) for record in home.records(paths="steps")]
        assert found[0] == (1, "one")
        assert found == [(record.line, record.text) for record in home.records(paths=f"once{count}")]
        assert home.coverage(paths="steps").bad_lines == home.coverage(paths=f"once{count}").bad_lines
    assert found == [(1, "one"), (1, "two"), (2, "three"), (3, "one"), (3, "two")]
    assert home.coverage(paths="steps").bad_lines == 3


@pytest.mark.slow
def test_records_that_share_a_line_survive_a_worker_and_its_batches(home):
    rows = [json.dumps(plain(f"entry {number} " + "." * 100_000)) for number in range(200)]
    home.write("logs/a.jsonl", "".join(rows) + "\n")
    assert len(home.search("entry", paths="logs")) == 200


def test_a_log_whose_first_line_is_damaged_is_still_known_as_its_agents(home):
    home.write(f"{CLAUDE}/s.jsonl", b"\0\0" + json.dumps(claude("user", "a", "hello")).encode() + b"\n")
    assert home.said() == [("user", "message", "hello")]


def test_a_long_zstd_window_is_read_or_its_limit_is_named(home):
    for window in (28, 29):
        parameters = zstandard.ZstdCompressionParameters(window_log=window, hash_log=10, chain_log=10)
        packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        home.write(f"logs/{window}.jsonl.zst", packer.compress(ONE + b"\n") + packer.flush())
    assert home.search("one", paths="logs") == ["one"]
    assert "limit of 256 MiB" in home.skipped(paths="logs")["29.jsonl.zst"]


def test_a_plain_row_whose_role_is_a_tool_call_is_listed_in_its_session(home):
    home.jsonl("logs/a.jsonl", [plain("open it"), plain("latch lifted", 1, "toolCall")])
    messages = home.json("session", "a", "--dir", "logs")["messages"]
    assert [(each["role"], each["text"]) for each in messages] == [("user", "open it"), ("tool", "latch lifted")]
