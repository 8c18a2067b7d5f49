"""What to try after a search that found nothing. All of it comes from the caller's scope."""

import re
from dataclasses import replace
from typing import NamedTuple

from backtrail_service.index import Question
from backtrail_service.matching.matchers import Pattern
from backtrail_service.matching.snippets import Match
from backtrail_service.views import View

_CLOSEST_SESSIONS = 3
_CONTEXT = 60
_LONGEST_QUERY = 1000
_MOST_WORDS = 12
"""A longer query was pasted, so it has no slips, and its words mean little apart."""
_SPELLED_WORD = re.compile(r"\b[^\W\d]\w{3,39}\b")


class Hints(NamedTuple):
    spellings: dict[str, str]
    """For each word that seems misspelled, the one that was meant."""
    words: list[str]
    """Those of an exact search that does match; empty if none was found."""
    question: str
    """The query for a ranked search, respelled."""
    closest: list[Match]
    is_ranked_ready: bool


async def hints_for(view: View, missed: Question) -> Hints:
    """Return hints for a search that was not by regex. They never wait for the ranked index to be built."""
    typed = list(missed.pattern.texts)
    question = " ".join(typed)
    is_short = len(question) <= _LONGEST_QUERY and len(question.split()) <= _MOST_WORDS
    is_ready = await view.index.is_ranked_ready()
    spellings = await _spellings(view, missed, question) if is_short and is_ready else {}
    meant = [_respelled(text, spellings) for text in typed]
    question = " ".join(meant)
    words = await _first_to_match(view, missed, [meant, question.split()]) if is_short else []
    closest = []
    if is_ready and (spellings or not missed.ranked):
        wanted = Question(Pattern(question[:_LONGEST_QUERY]), ranked=True, limit=_CLOSEST_SESSIONS, context=_CONTEXT)
        closest = await view.index.closest(view.filter, wanted, view.masker)
    return Hints(spellings, words, question, closest, is_ready)


async def _spellings(view: View, missed: Question, question: str) -> dict[str, str]:
    words = dict.fromkeys(_SPELLED_WORD.findall(question)[:_MOST_WORDS])
    unknown = [word for word in words if not await _matches(view, missed, [word])]
    return await view.index.respell(view.filter, unknown) if unknown else {}


def _respelled(text: str, spellings: dict[str, str]) -> str:
    return _SPELLED_WORD.sub(lambda word: spellings.get(word[0], word[0]), text)


async def _first_to_match(view: View, missed: Question, choices: list[list[str]]) -> list[str]:
    tried = [] if missed.ranked else [list(missed.pattern.texts)]
    for words in choices:
        if words and words not in tried and await _matches(view, missed, words):
            return words
        tried.append(words)
    return []


async def _matches(view: View, missed: Question, words: list[str]) -> bool:
    """Tell whether an exact search finds anything, under the rules of the one that missed."""
    pattern = replace(missed.pattern, query="", words=tuple(words))
    question = Question(pattern, limit=1, context=0, echoes=missed.echoes)
    pages = [page async for page in view.index.search(view.filter, question, view.masker)]
    return any(page.matches for page in pages)
