"""Secrets that follow a label without being assigned to it: in errors, SQL, netrc files, XML and sentences."""

import re
from collections.abc import Iterator

from backtrail_service.redaction.assignments import PASSWORD_NAME, SECRET_NAME
from backtrail_service.redaction.model import Rule, Span
from backtrail_service.redaction.values import (
    QUOTED,
    WINDOW,
    content_of,
    content_span,
    is_common_word,
    is_long_enough,
    is_placeholder,
    looks_made_up,
    reads_as_name,
    words_of,
)

_NAME = rb"(?:%s|%s)" % (PASSWORD_NAME, SECRET_NAME)
_VERB = rb"(?: (?:is|was|to|provided|given|used):?| for (?:user )?[^\s:]+:)?"
_GAP = rb"(?:\s|\\[nrt])+"
_CJK_LABEL = (
    "(?:密码|密碼|口令|密钥|密鑰|秘钥|令牌|パスワード|비밀번호) ?(?:(?:是|为|為|は) ?(?:：|:)?|：|:|=| ) ?".encode()
)
_NETRC_LOGIN = rb"%slogin%s[^\s\\]+" % (_GAP, _GAP)
_NETRC_ENTRIES = (
    rb"machine%s[\w.:-]+%s" % (_GAP, _NETRC_LOGIN),
    rb"machine%s[\w-]+\.[\w.:-]+" % _GAP,  # without a login, the host must have a dot
    rb"default%s" % _NETRC_LOGIN,
)
_NETRC_ENTRY = rb"\b(?:%s)" % b"|".join(_NETRC_ENTRIES)

_WORD = re.compile(rb"""[!#-&(-\[\]-_a-~]+""")  # ASCII without space, quotes and backslash
_NETRC_WORD = re.compile(rb"(?:(?!\\[nr])\S)++")
_XML_TEXT = re.compile(rb"[^<\n]++(?=</)")
_BETWEEN_STRINGS = re.compile(rb"\s|[,)+%.:;\]}]+(?:\s|\Z|\w+\()")
_SENTENCE_END = b".,;:)"
_CODE_OR_PLACE = re.compile(
    rb"[(\[{<=]|\.[a-z]{1,4}(?::\d+)*\Z|\A[-#/]|\A[a-z]+/[a-z]{3}|\A\d+[-.]?[a-z]+\Z|\A[\d:T.Z+-]+\Z|\A[A-Za-z]+-\d+\Z"
)


def _quoted_password(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the string whose opening quote ends the match."""
    string = QUOTED.match(text, _opening_quote(text, end), end + WINDOW)
    if not string:
        return
    value = content_of(string)
    # In `"bad password " + name + "!"`, what lies between the quotes is code.
    if _BETWEEN_STRINGS.match(value) or is_placeholder(value) or is_common_word(value) or not is_long_enough(value):
        return
    is_field_name = reads_as_name(value) and words_of(value)[-1:] == [b"password"] and b"_" in value
    if not is_field_name:
        yield content_span(string)


def _made_up_value(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the word or string after the match, if it looks like a secret by itself."""
    if string := QUOTED.match(text, end, end + WINDOW):
        if looks_made_up(content_of(string)):
            yield content_span(string)
    elif head := _WORD.match(text, end, end + WINDOW):
        value = head[0].rstrip(_SENTENCE_END)
        if looks_made_up(value) and not _CODE_OR_PLACE.search(value.rstrip(b"=")):
            yield from _word_at(text, end)


def _next_string(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Like `_made_up_value`, for a match that ends with the value's opening quote."""
    string = QUOTED.match(text, _opening_quote(text, end), end + WINDOW)
    # In a list of names, the next string is another name, such as `oauth2_client_v10`.
    if string and not re.search(rb"[a-z]_[a-z]|[A-Z]_[A-Z]", string[0]):
        yield from _made_up_value(text, start, string.start())


def _opening_quote(text: bytes, end: int) -> int:
    """Return where the quote that ends at `end` begins: it may be escaped."""
    return end - 2 if text[end - 2 : end - 1] == b"\\" else end - 1


def _word_before_digit(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Like `_made_up_value`, for a match that runs on into the value, to its first digit."""
    yield from _made_up_value(text, start, text.rindex(b" ", start, end) + 1)


def _ascii_value(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the string or the ASCII word after the match. After a Chinese label, prose goes on in Chinese."""
    value = QUOTED.match(text, end, end + WINDOW) or _WORD.match(text, end, end + WINDOW)
    if not value:
        return
    content = content_of(value)
    if not is_long_enough(content) or is_placeholder(content) or is_common_word(content):
        return
    if value.re is QUOTED:
        yield content_span(value)
    else:
        yield from _word_at(text, end)


def _word_at(text: bytes, start: int) -> Iterator[Span]:
    """Mask the word that begins at `start`, without the punctuation after it."""
    word = _WORD.match(text, start)
    if not word:
        return
    if value := word[0].rstrip(_SENTENCE_END):
        yield Span(start, start + len(value))


def _netrc_password(text: bytes, start: int, end: int) -> Iterator[Span]:
    if is_placeholder(text[end : end + WINDOW]):
        return
    if value := QUOTED.match(text, end) or _NETRC_WORD.match(text, end):
        yield Span(*value.span())


def _xml_text(text: bytes, start: int, end: int) -> Iterator[Span]:
    value = _XML_TEXT.match(text, end)
    if value and is_long_enough(value[0]) and not is_placeholder(value[0]):
        yield Span(*value.span())


LABEL_RULES = (
    Rule("password", rb"""(?i:pass(?:word|phrase)%s|identified(?: with \w+)? by) \\?["']""" % _VERB, _quoted_password),
    Rule("password", rb"%s%s +[!-~]*?\d" % (PASSWORD_NAME, _VERB), _word_before_digit),
    Rule("password", rb"%s%spassword%s" % (_NETRC_ENTRY, _GAP, _GAP), _netrc_password),
    Rule("password", _CJK_LABEL, _ascii_value),
    Rule("named-secret", rb"%s%s +[!-~]*?\d" % (SECRET_NAME, _VERB), _word_before_digit),
    # The next string in a list or a call: `["--password", "..."]`, `define('DB_PASSWORD', '...')`.
    Rule("named-secret", rb"""%s\\?["'], ?\\?["']""" % _NAME, _next_string),
    Rule("named-secret", rb"<(?:\w+:)?\w*%s>" % _NAME, _xml_text, cue=_NAME + b">"),
    # A variable of a container, as Kubernetes and ECS list them, or a setting of .NET.
    Rule("named-secret", rb"""%s\\?["']?,?%s\\?"?value\\?"?[:=] ?""" % (_NAME, _GAP), _ascii_value),
)
