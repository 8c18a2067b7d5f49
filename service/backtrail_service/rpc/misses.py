"""The hints that end a search which found nothing."""

from backtrail.v1 import logs_pb2 as pb
from backtrail_service.index import Question
from backtrail_service.query.misses import hints_for
from backtrail_service.query.transcripts import sessions_by_id
from backtrail_service.rpc import convert
from backtrail_service.views import View


async def hints_message(view: View, missed: Question) -> pb.SearchHints:
    hints = await hints_for(view, missed)
    sessions = await sessions_by_id(view, {match.record.session_id for match in hints.closest})
    return pb.SearchHints(
        spellings=[pb.Spelling(typed=typed, meant=meant) for typed, meant in hints.spellings.items()],
        words=hints.words,
        question=hints.question,
        closest=convert.matches(hints.closest, sessions, view.sources),
        ranked_ready=hints.is_ranked_ready,
    )
