"""What a log loses stays, archived. What its user takes out goes."""

import os
import shutil

import pytest

from tests.conftest import daemon_data
from tests.support.harness import jsonl
from tests.support.logs import CLAUDE, CODEX, OPENCODE, OPENCODE_SCHEMA, claude_reply, codex_header, codex_says, plain

# These tests make many calls, which are quicker in a daemon that knows few sources.
shared_data = pytest.fixture(daemon_data, scope="module", name="shared_data")

BIRDS = ["auk", "crane", "dove", "egret", "finch", "gull"]


class Log:
    """One session of an agent, written from the numbers of its birds."""

    def __init__(self, home, shape):
        self.home = home
        self.shape = shape
        self.id = home.path.name
        folder = {"claude": CLAUDE, "codex": CODEX}.get(shape, "bots")
        self.name = f"{folder}/{self.id}.{'json' if shape == 'document' else 'jsonl'}"
        self.path = home.path / self.name
        self.configure()

    def configure(self, **settings):
        bots = {"path": "~/bots", "format": "json" if self.shape == "document" else "jsonl"}
        self.home.configure(sources=[] if self.shape in ("claude", "codex") else [bots], **settings)

    def row(self, number, text=None):
        text = text or f"bird {BIRDS[number]}"
        if self.shape == "claude":
            return claude_reply(f"{self.id}-{number}", text, number, session=self.id)
        if self.shape == "codex":
            return codex_says("user", text, number, id=f"{self.id}-{number}")
        if self.shape == "undated":
            return {"role": "user", "content": text}
        return plain(text, number)

    def save(self, rows):
        if self.shape == "document":
            self.home.write(self.name, rows)
        else:
            self.home.jsonl(self.name, [codex_header(self.id), *rows] if self.shape == "codex" else rows)
        self.home.stats()

    def write(self, *numbers):
        self.save([self.row(number) for number in numbers])

    def birds(self):
        return sorted(text.removeprefix("bird ") for text in self.home.search("bird"))

    def messages(self):
        """How many each listed session has, and whether it is archived."""
        return sorted((each.archived, each.messages) for each in self.home.client.sessions(fresh=True))


@pytest.fixture(params=["claude", "codex", "plain", "undated", "document"])
def log(request, home):
    log = Log(home, request.param)
    log.write(0, 1, 2, 3)
    return log


@pytest.mark.parametrize(
    ("left", "archived"),
    [((4,), 4), ((0, 1), 2), ((2, 3), 2), ((2, 3, 4, 5), 2), ((0, 4), 3)],
    ids=["rotated", "older copy", "head cut off", "head cut off and grown", "older copy that went on"],
)
def test_what_a_log_loses_is_archived_once(log, left, archived):
    pointers = [match.record.pointer for match in log.home.matches("bird")]
    log.write(*left)
    everything = sorted({0, 1, 2, 3, *left})
    assert log.birds() == [BIRDS[number] for number in everything]
    assert log.messages() == [(False, len(left)), (True, archived)]
    assert log.home.stats().totals.messages == len(everything)
    for pointer in pointers:
        assert log.home.client.open(pointer).finish().status == "ok"


@pytest.mark.parametrize("content", [b"", bytes(900)], ids=["emptied", "zero-filled"])
def test_a_blank_log_keeps_its_history_and_gets_it_back(log, content):
    log.path.write_bytes(content)
    assert log.birds() == BIRDS[:4]
    log.write(0, 1, 2, 3, 4)
    assert log.birds() == BIRDS[:5]
    assert log.messages() == [(False, 5)]


def test_a_new_line_at_a_deleted_logs_path_leaves_the_archive(log):
    log.path.unlink()
    assert log.messages() == [(True, 4)]
    log.write(4)
    assert log.birds() == BIRDS[:5]
    shown = [record.text for record in log.home.client.read_session(log.id)]
    assert shown == [f"bird {bird}" for bird in BIRDS[:5]]


def test_a_log_that_is_restored_takes_its_history_back(log):
    log.write(0, 1)
    log.write(0, 1, 2, 3)
    assert log.birds() == BIRDS[:4]
    assert log.messages() == [(False, 4)]
    assert len(log.home.matches("egret", ranked=True)) == 1


def test_what_the_user_edits_or_takes_out_goes(log):
    log.save([log.row(0, "bird heron"), log.row(1), log.row(2), log.row(3)])
    assert log.birds() == ["crane", "dove", "egret", "heron"]
    log.save([log.row(0, "bird heron"), log.row(2), log.row(3)])
    assert log.birds() == ["dove", "egret", "heron"]
    assert log.messages() == [(False, 3)]


def test_nothing_is_kept_with_keep_deleted_off(log):
    log.configure(keep_deleted=False)
    log.home.stats()  # the daemon learns of a setting from a call
    log.write(4)
    assert log.birds() == ["finch"]


@pytest.mark.parametrize("copy_is_seen_first", [True, False])
def test_a_log_that_is_rotated_by_copying_is_found_once(log, copy_is_seen_first):
    aside = shutil.copy(log.path, log.home.path / "aside")
    rotated = log.path.with_stem("rotated")
    if copy_is_seen_first:
        shutil.copy(aside, rotated)
        log.home.stats()
    log.write(4)
    shutil.copy(aside, rotated)
    assert log.birds() == BIRDS[:5]


def test_zeros_in_the_middle_of_a_log_take_nothing_from_the_store(home):
    log = Log(home, "claude")
    log.write(0, 1, 2, 3)
    lines = log.path.read_bytes().splitlines(keepends=True)
    log.path.write_bytes(b"".join([lines[0], lines[1][:20], bytes(len(lines[1]) - 21), b"\n", *lines[2:]]))
    assert log.birds() == BIRDS[:4]


def test_tokens_stay_counted_once(home):
    log = Log(home, "claude")
    log.write(0, 1, 2, 3)
    log.write(3, 4)
    assert home.stats().totals.tokens_in == 50


@pytest.mark.slow
def test_purging_the_archived_part_leaves_the_live_one(own):
    log = Log(own, "claude")
    log.write(0, 1, 2, 3)
    log.write(4)
    own.client.purge(archived=True)
    log.write(4, 5)
    assert log.birds() == ["finch", "gull"]


@pytest.mark.slow
def test_a_long_log_that_is_cut_short_keeps_its_end(home):
    log = Log(home, "plain")
    rows = [plain(f"line {number} " + "filler " * 150_000, number) for number in range(12)]
    log.save(rows)
    log.save(rows[:10])
    assert log.messages() == [(False, 10), (True, 2)]


def test_an_older_copy_of_a_database_takes_nothing_from_the_store(home):
    def add(number):
        part = {"type": "text", "text": f"bird {BIRDS[number]}"}
        return home.database(
            OPENCODE,
            OPENCODE_SCHEMA,
            session=[("older-copy", None, "/work", "Birds", 1)],
            message=[(f"m{number}", "older-copy", number + 1, number + 1, {"role": "user"})],
            part=[(f"p{number}", f"m{number}", "older-copy", number + 1, part)],
        )

    older = add(0).read_bytes()
    path = add(1)
    home.stats()
    path.write_bytes(older)
    assert sorted(home.search("bird")) == ["bird auk", "bird crane"]


@pytest.mark.slow
def test_an_edit_behind_an_append_is_noticed_after_a_restart(own):
    rows = [plain(f"line {number:04} " + "filler " * 300, number) for number in range(800)]
    path = own.jsonl("logs/long.jsonl", rows)
    assert own.search("line 0400", paths="logs")
    own.stop()
    with path.open("r+b") as file:
        file.write(path.read_bytes().replace(b"line 0400", b"edit 0400") + jsonl([plain("more", 900)]).encode())
    assert own.search("edit 0400", paths="logs")
    assert not own.search("line 0400", paths="logs")


def test_a_file_dated_centuries_ahead_is_read(home):
    path = home.jsonl("logs/late.jsonl", [{"role": "user", "content": "bird"}])
    os.utime(path, (10**10, 10**10))
    assert home.search("bird", paths="logs") == ["bird"]
