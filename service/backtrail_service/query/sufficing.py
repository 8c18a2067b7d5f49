"""Tests of whether a view answers a question although older logs are still unread."""

from dataclasses import replace

from backtrail_service.index import Question
from backtrail_service.views import View


async def begins_after_unread(view: View, newest_unread: int) -> bool:
    """Whether the scope asks only about a time that is all read."""
    return view.filter.since is not None and view.filter.since > newest_unread


async def answers_search(question: Question, view: View, newest_unread: int) -> bool:
    """Whether no unread record could be among the matches that a search returns."""
    if question.ranked:  # its scores rest on all the logs
        return False
    if await begins_after_unread(view, newest_unread):
        return True
    if question.count or not question.limit:
        return False
    where = replace(view.filter, since=newest_unread + 1)
    pages = [page async for page in view.index.search(where, question, view.masker)]
    return any(page.totals and page.totals.truncated for page in pages)
