"""Text that is hard to search, and the plain scan that a search must agree with."""

import re
import unicodedata

from hypothesis import strategies as st

from backtrail_service.matching.visible import ESCAPE_CODE

WORDS = [
    "İstanbul",
    "ıslak",
    "Straße",
    "STRASSE",
    "ﬁle",
    "灰度",
    "发布",
    "Σίσυφος",
    "🛒",
    "kelvin\u212a",
    "a.b",
    "x\ny",
]
WORDS += ["i\u0307x", "error", "E-417", "\0", "ſ", "tick", " ", " ", "9", "é", "_"]
ACCENTS = ["e", "e\u0301", "\u0301", "\u0323", "\u0316", "문", "\u1106\u116e", "\u11ab", "ᾳ", "\u0345"]
CODES = ["\x1b[1;31m", "\x1b[m", "\x1b(B", "\x1b]8;;a.b\x1b\\", "\x1b]0;tick\a"]
TORN_CODES = ["\x1b", "\x1b[", "\x1b[3", "\x1b(", "\x1b]8;", "[", "1m", "\a", "\x1b\\"]
ODD_WORDS = [*WORDS, *ACCENTS, *CODES, *TORN_CODES]


def as_seen(words):
    return unicodedata.normalize("NFC", ESCAPE_CODE.sub(b"", words.encode()).decode())


def holds(words, query):
    """The plain scan."""
    if query.casefold() in words.casefold():
        return True
    if "\x1b" in query or "\a" in query:
        return False
    if query.isascii():
        return query.lower() in ESCAPE_CODE.sub(b"", words.encode()).decode().casefold()
    return as_seen(query).casefold() in as_seen(words).casefold()


def decomposed(words):
    return unicodedata.normalize("NFD", words)


def regexes():
    atoms = [
        *map(re.escape, WORDS),
        "istanbul",
        "ISLAK",
        "kelvink",
        "s",
        r"\d",
        r"\w",
        r"\W",
        r"\s",
        r"\S",
        r"\b",
        r"\B",
        ".",
        "^",
        "$",
    ]
    atoms += [
        "[a-f]",
        "[^a-z]",
        "[İı]",
        "[度-灰]",
        r"[^\W\d]",
        r"[\D]",
        "(?-i:E)",
        "(?s:.)",
        "(?m:^)",
        r"(?a:\W)",
        r"\Z",
    ]
    forms = [
        "{}{}",
        "{}{}",
        "(?:{}|{})",
        "(?:{})?{}",
        "(?:{}){{2}}{}",
        "(?:{}){{1,3}}{}",
        "(?={}){}",
        "(?!{}){}",
        "(?>{}){}",
    ]
    return st.recursive(
        st.sampled_from(atoms), lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=4
    )
