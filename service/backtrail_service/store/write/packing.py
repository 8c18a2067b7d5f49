"""Turning messages into rows and blocks. This is the hot loop of indexing, and runs in the workers."""

import json
import shlex
from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

from backtrail_service.facts import Outcome
from backtrail_service.records import Label, Message, Part, Piece, SessionFacts, Usage
from backtrail_service.results import NANODOLLARS
from backtrail_service.sources.repositories import normalised_remote
from backtrail_service.store import call_facts
from backtrail_service.store.blocks import LANES, BlockPacker
from backtrail_service.store.schema import PART_CODES, STATUS_FLAGS, Flag
from backtrail_service.store.write.batch import OutcomeRow, PackedRecord, PackedUsage, SessionRow

LONGEST_TEXT = 8 << 20
LONGEST_NAME = 512
LONGEST_TITLE = 2000

# Plain integers, which combine several times faster than a `Flag`.
_COUNTED = Flag.COUNTED.value
_ECHO = Flag.ECHO.value
_ENDS_TURN = Flag.ENDS_TURN.value
_CUT = Flag.CUT.value
_TIME_GUESSED = Flag.TIME_GUESSED.value
_EDITS = Flag.EDITS.value
_COMMAND = Flag.COMMAND.value
_MAY_MOVE = Flag.MAY_MOVE.value
# Looking up an enum's member costs several times what a global does, and every message passes here.
_INJECTED = Part.INJECTED
_TOOL_RESULT = Part.TOOL_RESULT
_NO_PIECES = [Piece(Part.MESSAGE, "")]
_LONGEST_META = 16_000
_LARGEST_INTEGER = 1 << 63
_LARGEST_COUNT = 1 << 44  # keeps sums inside SQLite's integers


def _key(name: str, salt: int) -> int:
    """Hash a name to 63 bits, to fit SQLite's integers. Stores hold these, so it must never change."""
    return xxh3_64_intdigest(name.encode("utf-8", "surrogatepass"), salt) >> 1


def message_key(message: Message, salt: int) -> int:
    return _key(message.key, 0 if message.copyable else salt)


def identity_of(*names: str) -> int:
    return _key("\0".join(names), 0)


def storable(text: str, longest: int | None = LONGEST_NAME) -> str:
    """Cut a text, and replace its lone surrogates, which SQLite and protobuf both refuse."""
    return text[:longest] if text.isascii() else text[:longest].encode(errors="replace").decode()


class _StorableNames(dict[str, str]):
    """Gives `storable(name)` for names that recur. Each is then one object, which is pickled once."""

    def __missing__(self, name: str) -> str:
        self[name] = storable(name)
        return self[name]


def session_row(facts: SessionFacts, slot: str, scope: str, agent: str, opening: str) -> SessionRow:
    """Return a session's row. Native ids are unique within `scope`: the agent's name, or else the file's path."""
    native_id = facts.native_id or facts.name
    # An id that begins with a dash would be read as an option.
    resume = "" if native_id.startswith("-") else shlex.join(facts.resume)
    return SessionRow(
        slot=storable(slot),
        identity=identity_of(scope, native_id),
        parent_identity=identity_of(scope, facts.parent) if facts.parent else 0,
        name=storable(facts.name),
        native_id=storable(native_id),
        agent=agent,
        title=storable(facts.title.strip(), LONGEST_TITLE),
        opening=storable(opening, LONGEST_TITLE),
        cwd=storable(facts.cwd, LONGEST_TITLE),
        branch=storable(facts.branch),
        model=storable(facts.model),
        parent=storable(facts.parent),
        relation=storable(facts.relation),
        resume=storable(resume, LONGEST_TITLE),
        started=storable(facts.started.written),
        started_instant=_integer(facts.started.instant),
        fingerprint="",
        invalid=0,
        remote=storable(normalised_remote(facts.remote)),
    )


def label_row(label: Label) -> Label:
    return Label(*(storable(text, LONGEST_TITLE) for text in label))


def record_rows(messages: Iterable[Message], salt: int, blocks: BlockPacker) -> list[PackedRecord]:
    """Return a row for each piece of the messages, and give their texts to `blocks`.

    `salt` keeps the keys of messages that are not copyable from meeting those of other sessions.
    """
    rows: list[PackedRecord] = []
    names = _StorableNames()
    for place, message in enumerate(messages, 1):
        key = message_key(message, salt)
        time = message.time
        written = storable(time.written)
        instant = _integer(time.instant)
        line = _integer(message.line)
        number = _integer(message.number)
        speaker = names[message.role]
        model = names[message.model]
        meta = json.dumps(_storable_meta(message.meta)) if message.meta else ""
        # Pointers quote the digest, so it must never change. A guessed time may, so it is left out.
        digested_time = "" if time.guessed else written
        pieces = message.pieces or _NO_PIECES
        counted_piece = _counted_piece(pieces) if message.counted else -1
        for index, piece in enumerate(pieces):
            text = piece.text.encode("utf-8", "replace")
            role = "tool" if piece.part is _TOOL_RESULT else speaker
            flags = _COUNTED if index == counted_piece else 0
            if piece.echo:
                flags |= _ECHO
            if piece.edits:
                flags |= _EDITS
            if time.guessed:
                flags |= _TIME_GUESSED
            if message.ends_turn and index == len(pieces) - 1:
                flags |= _ENDS_TURN
            exit_code = None
            if piece.outcome:
                flags |= STATUS_FLAGS[piece.outcome.status]
                exit_code = _exit_code(piece.outcome)
            facts = ""
            if len(text) > LONGEST_TEXT:
                text = _head_and_tail(text)
                flags |= _CUT
            elif piece.command or piece.changes or piece.header:
                facts = call_facts.encode(piece)
                if piece.command:
                    flags |= _COMMAND
                if "mv " in piece.command:
                    flags |= _MAY_MOVE
            block, start = blocks.add(LANES[piece.part], text, instant) if text else (0, 0)
            seed = xxh3_64_intdigest(f"{role}\0{digested_time}".encode())
            digest = xxh3_64_intdigest(text, seed) >> 1
            part = PART_CODES[piece.part] if text or piece.tool else 0
            tool = piece.tool and names[piece.tool]
            call_id = piece.call_id and storable(piece.call_id)
            files = storable("\n".join(piece.files), _LONGEST_META) if piece.files else ""
            # The fields of `RecordRow`, in its order.
            rows.append((
                key, index, place, line, block, start, len(text), digest, part, role,
                written, instant, flags, number, tool, call_id, model, files, meta, exit_code, facts,
            ))  # fmt: skip
    return rows


def outcome_rows(outcomes: dict[str, Outcome]) -> list[OutcomeRow]:
    return [
        OutcomeRow(storable(call_id), STATUS_FLAGS[outcome.status], _exit_code(outcome))
        for call_id, outcome in outcomes.items()
    ]


def usage_rows(usages: Iterable[Usage], salt: int) -> list[PackedUsage]:
    names = _StorableNames()
    return [
        (
            _key(f"usage {usage.key}", 0 if usage.copyable else salt),
            storable(usage.time.written), _integer(usage.time.instant), names[usage.model],
            _count(usage.tokens_in), _count(usage.tokens_out),
            _count(usage.cache_read), _count(usage.cache_write), _count(usage.cache_write_1h),
            round(min(usage.cost, 1e6) * NANODOLLARS), names[usage.provider], names[usage.service_tier],
        )
        for usage in usages
    ]  # fmt: skip


def _integer(value: int) -> int:
    """Refuse here, where it costs one message, what SQLite would refuse with the whole batch."""
    if not -_LARGEST_INTEGER < value < _LARGEST_INTEGER:
        raise OverflowError("too large to store")
    return int(value)


def _exit_code(outcome: Outcome) -> int | None:
    return None if outcome.exit_code is None else _integer(outcome.exit_code)


def _count(value: int) -> int:
    if abs(value) >= _LARGEST_COUNT:
        raise OverflowError("no count of tokens")
    return int(value)


def _counted_piece(pieces: list[Piece]) -> int:
    """Return which piece stands for its message in counts. It is a tool's result only if all are."""
    if len(pieces) == 1 or pieces[0].part is not _TOOL_RESULT:
        return 0
    return next((index for index, piece in enumerate(pieces) if piece.part not in (_TOOL_RESULT, _INJECTED)), 0)


def _head_and_tail(text: bytes) -> bytes:
    half = LONGEST_TEXT // 2 - 64
    head, tail = (end.decode(errors="ignore") for end in (text[:half], text[-half:]))
    return f"{head}\n[… {len(text) - 2 * half} bytes left out …]\n{tail}".encode()


def _storable_meta(meta: dict[str, str]) -> dict[str, str]:
    return {storable(name): storable(value, LONGEST_TITLE) for name, value in list(meta.items())[:32] if value}
