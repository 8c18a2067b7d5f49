"""Secrets in URLs and HTTP headers."""

import re
from collections.abc import Iterator

from backtrail_service.redaction.model import Rule, Span
from backtrail_service.redaction.values import is_long_enough, is_placeholder, reads_as_name

_PROSE = re.compile(rb"[A-Za-z][a-z]*(?:[-/][A-Za-z][a-z]*)*")
_AUTHORIZATION = rb"""authorization\\?["']?: ?\\?["']?(?:basic|bearer|token|api-?key|bot|negotiate|ntlm)"""
_COOKIE_PAIR = rb"""[\w.%-]+=(?:"[\w%+/=.:-]+"|[^\s;"'`\\]*)"""
_COOKIES = rb"""(?:(?i:cookie)\\?["']?(?::| =)|--cookie| -b) ?\\?["']?%s(?:; ?%s)*""" % (_COOKIE_PAIR, _COOKIE_PAIR)
_COOKIE = re.compile(rb"""(?<![\w.%-])(?P<name>[\w.%-]++)="?(?P<value>[^\s;"]*)""")
_COOKIE_ATTRIBUTES = (b"path", b"domain", b"expires", b"max-age", b"samesite", b"priority")


def _url_password(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the password of a match like `://user:password@`."""
    colon = text.index(b":", start + len(b"://"))
    password = text[colon + 1 : end - 1]
    is_port = re.match(rb"\d+[?#]", password)  # with an address in the query
    if not is_port and not is_placeholder(password):
        yield Span(colon + 1, end - 1)


def _credential(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the word after a scheme such as `Bearer`, unless it is a variable or prose."""
    scheme, value = text[start:end].rsplit(None, 1)
    word = value.rstrip(b".")
    is_prose = len(word) < 20 and _PROSE.fullmatch(word)
    is_variable = b"=" not in word and word.lower().endswith(b"token") and reads_as_name(word) and b"-" not in word
    is_header = scheme.lower().startswith(b"authorization")
    if word and not is_variable and (is_header or not is_prose):
        value_start = end - len(value)
        yield Span(value_start, value_start + len(word))


def _cookie_values(text: bytes, start: int, end: int) -> Iterator[Span]:
    for cookie in _COOKIE.finditer(text, start, end):
        value = cookie["value"]
        if cookie["name"].lower() not in _COOKIE_ATTRIBUTES and is_long_enough(value) and not is_placeholder(value):
            yield Span(*cookie.span("value"))


WEB_RULES = (
    Rule("url-password", rb"""://[^\s:/@"'<>]*:[^\s/"'<>]+@""", _url_password),
    Rule("http-credential", rb"(?i)(?:%s|bearer)[ \t]+[\w.~+/=-]{8,}" % _AUTHORIZATION, _credential),
    Rule("cookie", _COOKIES, _cookie_values),
)
