"""Events, turns and standings as protobuf messages."""

from collections.abc import Callable, Iterator

from backtrail.v1 import logs_pb2 as logs
from backtrail_service.query.now import Standing
from backtrail_service.query.timeline import Turn
from backtrail_service.records import Session
from backtrail_service.rpc import convert
from backtrail_service.rpc.batches import batched, sliced
from backtrail_service.rpc.convert import Sources
from backtrail_service.store.read.events import Event


def events(found: Event, sources: Sources, cursor_at: Callable[[int], str]) -> Iterator[logs.Event]:
    """One, or several for a long record."""
    for piece in sliced(convert.record(found.record, sources)):
        if piece.continued:
            yield logs.Event(change=found.kind, key=found.key, record=piece)
        else:
            match = found.match and convert.match(found.match, sources)
            yield logs.Event(
                change=found.kind, key=found.key, record=piece, cursor=cursor_at(found.number), match=match
            )


def entries(session: Session, turns: list[Turn], sources: Sources) -> Iterator[logs.TimelineEntry]:
    for some in batched(_turn(each, sources) for each in turns):
        yield logs.TimelineEntry(session=convert.session(session, sources), turns=some)


def standing(found: Standing, sources: Sources) -> logs.ActiveSession:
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
