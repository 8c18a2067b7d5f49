"""The words of a prompt that say what it is about."""

import re
from functools import cache

from backtrail_service.matching.terms import telling_terms

_FEWEST_TERMS = 2
"""One word alone is mostly an order, such as "deploy it"."""
_TERMS_FROM_EACH_END = 48
_CHARACTERS_FROM_EACH_END = 4000
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s)\Z")

# What people say to a coding agent on any subject. A short history cannot tell that these are common, so they are
# listed. Their regular forms, such as "fixing", are covered too.
_SMALL_TALK = """
    able above actual add ago agree ahead almost along already alright alternative always another answer anyone
    anything anyway apply approach aren around ask away awesome back bad begin below best better bit branch bug bump
    cannot carry case change check clean code come commit complete continue cool correct couldn create current didn
    diff different doesn don done down easy either else end enough error even ever every everything exact example
    explain far few file find fine finish first fix found further get give go goes gone good got great guess happen
    haven hello help hey hi hmm idea implement instead isn issue keep know last later least leave left less let lgtm
    like little look lot made main make many may maybe mean merge might mind much must need never new next nice no
    nope not nothing now off often oh ok okay old once one only open option otherwise own pass perfect perhaps plan
    please point possible pr previous probably problem proceed pull push put question quick quite rather read readme
    ready real refactor remember remove request rest result revert right run said same say second see seem sense
    several shall shouldn show simple since something sorry sound start step still stop stuff suggest summarise
    summarize summary sure take talk tell test thank thing think though thought three time today together told tried
    try two understand undo until unused update use usual wait want wasn watch way well went whatever whether whole
    without won work wouldn write wrong wrote yeah yep yes yesterday yet
"""


def subject_terms(prompt: str) -> list[str]:
    """Return a prompt's terms without stop words and small talk, or none if it names no subject.

    Of a long prompt, they are those at its two ends.
    """
    opening = _subjects(prompt[:_CHARACTERS_FROM_EACH_END])
    ending = _subjects(prompt[-_CHARACTERS_FROM_EACH_END:])
    terms = opening[:_TERMS_FROM_EACH_END] + ending[-_TERMS_FROM_EACH_END:]
    by_stem = {_ENDING.sub("", term): term for term in terms}  # "label" and "labels" are not two pieces of evidence
    return list(by_stem.values()) if len(by_stem) >= _FEWEST_TERMS else []


def _subjects(text: str) -> list[str]:
    typed = set(re.findall(r"[a-z0-9]+", text.lower()))
    return [term for term in telling_terms(text) if term not in _small_talk() and not _is_fragment(term, typed)]


def _is_fragment(term: str, typed: set[str]) -> bool:
    """Tell a single character, such as half of a Chinese word, or a scrap of an identifier, such as LaTeX's "la"."""
    return len(term) == 1 or (len(term) == 2 and term.isascii() and term not in typed)


@cache
def _small_talk() -> frozenset[str]:
    forms = set()
    for word in _SMALL_TALK.split():
        stems = (word, word.removesuffix("e"), word + word[-1])
        forms |= {word, f"{word}s", f"{word}ly"}
        forms |= {stem + ending for stem in stems for ending in ("es", "ed", "ing")}
    return frozenset(forms)
