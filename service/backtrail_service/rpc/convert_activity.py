"""Events, turns and statuses as protobuf messages."""

from collections.abc import Iterable, Iterator

from backtrail.v1 import logs_pb2 as logs
from backtrail_service.query.now import SessionStatus
from backtrail_service.query.timeline import Turn
from backtrail_service.records import Session
from backtrail_service.results import Event
from backtrail_service.rpc import convert
from backtrail_service.rpc.batches import batched, sliced
from backtrail_service.rpc.convert import Sources


def events(found: Iterable[Event], sources: Sources) -> Iterator[logs.Event]:
    """Yield a message for each event, or several for a long record, of which the last has the cursor."""
    for event in found:
        for piece in sliced(convert.record(event.record, sources)):
            if piece.continued:
                yield logs.Event(change=event.change, key=event.key, record=piece)
            else:
                match = event.match and convert.match(event.match, sources)
                yield logs.Event(change=event.change, key=event.key, record=piece, cursor=event.cursor, match=match)


def entries(session: Session, turns: list[Turn], sources: Sources) -> Iterator[logs.TimelineEntry]:
    for some in batched(_turn(each, sources) for each in turns):
        yield logs.TimelineEntry(session=convert.session(session, sources), turns=some)


def status(found: SessionStatus, sources: Sources) -> logs.ActiveSession:
    return logs.ActiveSession(
        session=convert.session(found.session, sources),
        last_active=convert.timestamp(found.last_active),
        mid_turn=found.mid_turn,
        asked=convert.record(found.asked, sources) if found.asked else None,
        answered=convert.record(found.answered, sources) if found.answered else None,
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
    )
