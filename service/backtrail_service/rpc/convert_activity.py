"""Events, turns and statuses as protobuf messages."""

from collections.abc import Iterable, Iterator

from backtrail.v1 import common_pb2 as common
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1 import states_pb2 as states
from backtrail_service.query.now import SessionStatus
from backtrail_service.query.timeline import Failure, Turn
from backtrail_service.records import Record, Session
from backtrail_service.results import Clash, Event
from backtrail_service.rpc import convert
from backtrail_service.rpc.batches import batched, sliced
from backtrail_service.rpc.convert import Sources

_LONGEST_ANSWER = 200_000
"""In characters. With a slice of a record and a batch of others, it must fit in one response."""


def events(found: Iterable[Event], sources: Sources) -> Iterator[logs.Event]:
    """Yield a message for each event, or several for a long record, of which the last has the cursor."""
    for event in found:
        for piece in sliced(convert.record(event.record, sources)):
            if piece.continued:
                yield logs.Event(change=event.change, key=event.key, record=piece)
            else:
                yield _last_of(event, piece, sources)


def answer(found: Record | None, sources: Sources) -> common.Record | None:
    """Return a turn's final answer. One that is too long to send is cut, and says so."""
    if found is None:
        return None
    message = convert.record(found, sources)
    if len(found.text) > _LONGEST_ANSWER:
        message.text = found.text[:_LONGEST_ANSWER]
        message.meta["cut"] = "true"
    return message


def _last_of(event: Event, piece: common.Record, sources: Sources) -> logs.Event:
    message = logs.Event(
        change=event.change,
        key=event.key,
        record=piece,
        cursor=event.cursor,
        match=event.match and convert.match(event.match, sources),
        answer=answer(event.answer, sources),
    )
    if event.standing:
        message.state = event.standing.state
        message.state_detail = event.standing.detail
    if event.change == "state":
        message.record.ClearField("pointer")
        message.record.ClearField("part")
    if event.clash:
        message.clash.CopyFrom(_clash(event.clash, sources))
    return message


def _clash(clash: Clash, sources: Sources) -> states.Clash:
    return states.Clash(path=clash.path, earlier=convert.record(clash.earlier, sources))


def entries(session: Session, turns: list[Turn], sources: Sources) -> Iterator[logs.TimelineEntry]:
    for some in batched(_turn(each, sources) for each in turns):
        yield logs.TimelineEntry(session=convert.session(session, sources), turns=some)


def status(found: SessionStatus, sources: Sources) -> logs.ActiveSession:
    return logs.ActiveSession(
        session=convert.session(found.session, sources),
        last_active=convert.timestamp(found.last_active),
        mid_turn=found.mid_turn,
        state=found.standing.state,
        state_detail=found.standing.detail,
        asked=convert.record(found.asked, sources) if found.asked else None,
        answered=convert.record(found.answered, sources) if found.answered else None,
        clashes=(_clash(each, sources) for each in found.clashes),
    )


def _failure(failure: Failure) -> logs.TurnFailure:
    return logs.TurnFailure(
        command=failure.command,
        exit_code=failure.exit_code,
        count=failure.count,
        pointer=str(failure.pointer),
        passed_later=failure.passed_later,
    )


def _turn(turn: Turn, sources: Sources) -> logs.Turn:
    return logs.Turn(
        time=turn.time,
        asked=convert.record(turn.asked, sources) if turn.asked else None,
        answered=convert.record(turn.answered, sources) if turn.answered else None,
        ended=turn.ended,
        tools=(logs.ToolUse(name=name, count=use.count, pointer=str(use.pointer)) for name, use in turn.tools.items()),
        files=(
            logs.FileUse(path=path, edited=use.edited, pointer=str(use.pointer)) for path, use in turn.files.items()
        ),
        commits=(logs.TurnCommit(subject=each.subject, pointer=str(each.pointer)) for each in turn.commits),
        failures=map(_failure, turn.failures.values()),
    )
