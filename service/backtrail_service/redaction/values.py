"""Telling a value that may be a secret from a name, a placeholder or a word of code."""

import re

from backtrail_service.redaction.model import Span

SHORTEST_VALUE = 6
WINDOW = 200
"""How many bytes of a value and its surroundings are judged. A fixed number keeps masking linear."""

QUOTED = re.compile(rb"""\\"((?:[^"\\\n]|\\[^"])*+)\\"|"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'|`([^`\n]*+)`""")
"""A string in any of four kinds of quotes. The match's last group is its content."""

_PLACEHOLDER = rb"""(?:
      \\?\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[A-Za-z_]+\d?|\d)(?!\w|\$[a-z0-9])  # $TOKEN
    | \\?[$#]\{ | \$\([a-z<] | \{\{ | \{% | <%                              # ${token}, $(cat file), {{ token }}
    | \{(?:[A-Za-z_.]*|\d)(?:\}|[(\[]|![rs]|:[?#]) | %\(\w+\)s              # {token}, %(token)s
    | %[A-Za-z_]+% | %[-+\#]?[sdvqrwx](?![A-Za-z0-9])                       # %TOKEN%, %s
    | <[A-Za-z][A-Za-z_ .-]*>                                               # <your token>
)"""
_REFERENCE = re.compile(
    rb"%s(?![\w!@^*])|\\?[$#]\{[A-Za-z_{ ]|\$\([a-z<]|\{\{|\{[a-z_.]+[(\[]" % _PLACEHOLDER, re.VERBOSE
)
# Blanked out, left out as in `sk-...`, or the colour that a highlighter gives a token.
_NO_SECRET = re.compile(
    rb"\*{3,}|[a-z_-]{0,12}(?:\.{3,}|\xe2\x80\xa6)|#[0-9A-Fa-f]{6}|x{4,}|X{4,}|\[(?:REDACTED|FILTERED)\]"
)
_PATH = re.compile(
    rb"(?:~|\.\.?)?(?:/[a-z_.][a-z_.-]*){2,}|/(?:home|Users|root|tmp|var|etc|run|srv|opt|usr|mnt)/[\w./-]*|(?:~|\.\.?)/[\w./-]+"
)

_WORD = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TERM_WITH_DIGITS = re.compile(
    rb"(?i:base(?:32|64)|b64|sha-?(?:1|256|384|512)|md5|utf-?(?:8|16)|oauth[12]|x509|pkcs\d\d?|(?:int|float)(?:8|16|32|64))"
    rb"|(?<![A-Za-z0-9])(?:[uif](?:8|16|32|64)|[vV]\d|s3|ec2)(?![a-z0-9])"
)
_LETTERS_AND_JOINTS = re.compile(rb"[A-Za-z_$#./:-]+")
_SPACE_OR_QUOTE = re.compile(rb"""[\s"'`\\]""")
_SHORTEST_MADE_UP = 8
_LONGEST_WORD = 24
_SHORTEST_MEAN_WORD = 2.5

# Types, constants and keywords, and the words that follow a credential's name in documentation and messages.
_COMMON_WORDS = frozenset(
    b"""
    string number boolean object symbol bigint unknown undefined integer double bytes bytearray buffer option optional
    secretstr secretbytes secretstring securestring
    callable function lambda typeof return yield await async import struct interface static nullptr default inherit
    value values result response request config options params context current previous content source target
    true false none null required missing invalid expired incorrect correct hidden redacted enabled disabled provided
    expected unexpected cannot failed unable should please whether either before after instead without
    argument parameter flag prompt field given with from that this when will must then also only
    """.split()
)


def content_of(match: re.Match[bytes]) -> bytes:
    """Return what lies inside the quotes of a `QUOTED` match, or all of a match that has no groups."""
    return match[match.lastindex or 0]


def content_span(match: re.Match[bytes]) -> Span:
    """Return where `content_of(match)` lies."""
    return Span(*match.span(match.lastindex or 0))


def is_placeholder(value: bytes) -> bool:
    """Tell whether the value stands for a secret that is elsewhere: a variable, a template's gap, a file."""
    value = value[:WINDOW]
    if _REFERENCE.match(value):
        return not begins_with_jumble(value)
    return bool(_NO_SECRET.fullmatch(value) or _PATH.fullmatch(value))


def begins_with_jumble(value: bytes) -> bool:
    """Tell whether the letters before the first space or quote change case too often to be words.

    A generated password such as `xK(q)Tb$w7` can have the punctuation of code, but not its words.
    """
    head = _SPACE_OR_QUOTE.split(value[:WINDOW], maxsplit=1)[0]
    if head.islower() or head.isupper():
        return False
    lengths = [len(word) for word in _WORD.findall(head)]
    return len(lengths) > 2 and sum(lengths) / len(lengths) < _SHORTEST_MEAN_WORD


def is_common_word(value: bytes) -> bool:
    return value.lower() in _COMMON_WORDS


def words_of(name: bytes) -> list[bytes]:
    """Split `db_password` or `dbPassword` into its words, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def reads_as_name(value: bytes) -> bool:
    """Tell whether the value is made of words, as `self.access_token` and `b64encode` are and `hunter22` is not."""
    letters = _TERM_WITH_DIGITS.sub(b"Term", value)
    if not _LETTERS_AND_JOINTS.fullmatch(letters):
        return False
    lengths = [len(word) for word in _WORD.findall(letters)]
    if not lengths or max(lengths) > _LONGEST_WORD:
        return False
    return len(lengths) <= 3 or sum(lengths) / len(lengths) >= _SHORTEST_MEAN_WORD


def looks_made_up(value: bytes) -> bool:
    """Tell whether the value is one word of letters and digits, as passwords and keys are and prose is not.

    This is the test where the surroundings alone do not show that a value is a secret.
    """
    value = value[:WINDOW]
    if (
        len(value) < _SHORTEST_MADE_UP
        or not re.fullmatch(rb"[!-~]+", value)
        or b"://" in value
        or is_placeholder(value)
    ):
        return False
    letters = _TERM_WITH_DIGITS.sub(b"Term", value)
    return bool(re.search(rb"[A-Za-z]", letters) and re.search(rb"\d", letters))


def is_long_enough(value: bytes) -> bool:
    """Tell whether the value has `SHORTEST_VALUE` characters."""
    head = value[: 4 * SHORTEST_VALUE]  # a character has at most four bytes
    return len(head.decode(errors="ignore")) >= SHORTEST_VALUE
