"""Keys that are known by their own shape, wherever they stand."""

import re
from collections.abc import Iterator

from backtrail_service.redaction.model import PRIVATE_KEY, Rule, Span

_PEM_LINE = rb"-----%s [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
# Five dashes in a row cannot be inside, so an unclosed block never sends the search to the text's end twice.
_PEM_BODY = rb"(?:-{0,4}[^-])*"
_BASE64_LINES = rb"(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})+"
_PRIVATE_KEY = _PEM_LINE % b"BEGIN" + rb"(?:%s%s|%s)" % (_PEM_BODY, _PEM_LINE % b"END", _BASE64_LINES)

_KEY_AFTER_DASH = re.compile(rb"(?<=[-_])[srp]k-[\w-]{8}")
_KEY_CLASS = rb"(?:ant|proj|live|test|prod|or|svcacct|admin|secret|fake)-"
_NAME_WORD = rb"(?:[A-Z]?[a-z]{1,14}\d?|[A-Z]{2,6}|\d{1,6})"
# Such as the branch `sk-142-fix-login`, which begins with someone's initials.
_DASHED_NAME = re.compile(rb"[srp]k-(?!%s)%s(?:[-_]%s)+" % (_KEY_CLASS, _NAME_WORD, _NAME_WORD))


def _private_key(text: bytes, start: int, end: int) -> Iterator[Span]:
    yield Span(start, end, PRIVATE_KEY)


def _prefixed_key(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask a key that begins a word: `task-list` holds `sk-list`. A written `\\n` is a line break, not a letter."""
    before = text[max(start - 2, 0) : start]
    if before[-1:].isalnum() and before not in (b"\\n", b"\\t", b"\\r"):
        inner = _KEY_AFTER_DASH.search(text, start, end)
        if not inner:
            return
        start = inner.start()
    if not _DASHED_NAME.fullmatch(text, start, end):
        yield Span(start, end)


KEY_RULES = (
    Rule("private-key", _PRIVATE_KEY, _private_key),
    Rule("github-token", rb"gh[pousr]_\w{20,}|github_pat_\w{20,}"),
    Rule("gitlab-token", rb"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|agent|oas|soat|ffct|wt)-[\w.-]{19,}[\w-]"),
    Rule("slack-token", rb"xox[baprsedc][-.][A-Za-z0-9.-]{9,}[A-Za-z0-9]|xapp-\d-[A-Za-z0-9-]{10,}"),
    Rule("slack-webhook", rb"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}"),
    Rule("aws-access-key", rb"(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    Rule("google-api-key", rb"AIza[\w-]{30,}|\bAQ\.Ab[\w-]{30,}"),
    Rule("google-oauth-secret", rb"ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|\b1//0[\w-]{30,}"),
    Rule("stripe-key", rb"[srp]k_(?:live|test|prod)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9+/=]{16,}"),
    Rule("npm-token", rb"npm_[A-Za-z0-9]{30,}"),
    Rule("hugging-face-token", rb"(?:hf|api_org)_[A-Za-z0-9]{30,}"),
    Rule("pypi-token", rb"pypi-AgE[\w-]{30,}"),
    Rule("jwt", rb"eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*"),
    Rule("anthropic-key", rb"sk-ant-[\w-]{4,}", _prefixed_key),
    Rule("openai-key", rb"sk-(?:proj|svcacct|admin)-[\w-]{3,}", _prefixed_key),
    Rule("api-key", rb"[srp]k-[\w-]{8,}", _prefixed_key),
)
