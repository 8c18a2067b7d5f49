"""Values that are assigned to a credential's name, in env files, config files, code and URLs."""

import re
from collections.abc import Iterator

from backtrail_service.redaction.code import Assignment, is_code
from backtrail_service.redaction.model import Rule, Span
from backtrail_service.redaction.values import (
    QUOTED,
    WINDOW,
    begins_with_jumble,
    content_of,
    content_span,
    is_long_enough,
    is_placeholder,
    looks_made_up,
    reads_as_name,
    words_of,
)

PASSWORD_NAME = rb"(?i:pass(?:w(?:or)?d|phrase|code)|(?:[_-]|ssh|pg|db|store|key|require)pass|[_-]pwd?)"
SECRET_NAME = (
    rb"(?i:token|secret(?:_key_base)?|api key|(?:api|access|secret|private|encryption|signing|master|account)[_-]?key)"
)
# These often name something else, so their value must look like a secret as well.
_DOUBTFUL_NAME = (
    rb"(?:(?i:(?:auth|app|client|licen[sc]e|session|shared|consumer|subscription|admin|service)[_-]?key|key-data"
    rb"|credentials?|auth(?:orization)?|\bpsk|\bpwd|session_?id"
    rb"|(?:password|secret|token|api_key)(?:_?\d\d?|_(?:prod|production|dev|staging|test|live|old|new|value|b64)))"
    rb"|_KEY|_PAT|_SALT|_PSK|\b[Pp]ass|[a-z]P(?:ass|wd))"
)

# A quote or a subscript may close the name, and a type may follow it.
_CLOSING = rb"""(?:\\?["'`]\]?|\*\*)?"""
_TYPE = rb"(?:: ?(?:&(?:'static )?)?(?:[Ss]tr(?:ing)?|bytes|SecretStr|Final|Optional\[str\]|str \| None)| string)"
_SEPARATOR = rb"[ \t]*(?:=>|:=|\?=|=|:\*\* |:|\xef\xbc\x9a)[ \t]*"
_AFTER_NAME = rb"(?:%s ?= ?|%s%s)" % (_TYPE, _CLOSING, _SEPARATOR)
_ASSIGNMENT_END = re.compile(
    rb"(?:(?P<type>%s) ?= ?|(?P<closing>%s)(?P<separator>%s))\Z" % (_TYPE, _CLOSING, _SEPARATOR)
)

_NAME_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
_CHINESE_STOP = "，|。|；|、".encode()
_BARE_VALUE = re.compile(rb"""(?:(?!%s|,\\?"|[,}]{1,8}(?:\s|\Z))\S)++""" % _CHINESE_STOP)
_PARAMETER_VALUE = re.compile(rb"""(?:(?!%s)[^\s&#"')>])++""" % _CHINESE_STOP)
_PLAIN_WORD = re.compile(rb"[\w+/=.~!@#%^*-]+(?![\w(\[<])")
_AFTER_STRING = re.compile(rb"""\\?["'`](?:\s*[,);\]}:]|\s+[+%.]|\+[a-z]+[.+)]|\.[a-z_]+\(|\s*(?:\Z|\n))""")
_SHELL_DEFAULT = re.compile(rb"[?+]|[-=]?[$}]")
_AWS_RESOURCE = re.compile(rb"\barn:[^\s\"']*:\Z")
_GIT_COMMAND = re.compile(rb"\bgit (?:push|fetch|show) [^:]*\Z")
_EXPRESSION_END = re.compile(rb"\n|\\n|;|, \\?[\"']?\w+\\?[\"']? ?[=:]")
_VARIABLE_NAME = re.compile(rb"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_ESCAPE_OR_TEMPLATE = re.compile(rb"[\\{\[]")
_GIT_REF = re.compile(rb"[\w./-]+(?=\s|\Z)")


def _assigned_value(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the value that begins at `end`, unless it is code, a placeholder or too short."""
    ending = _ASSIGNMENT_END.search(text, start, end)
    assert ending is not None
    assignment = _assignment_at(text, ending)
    if _has_no_value(assignment) or (not ending["closing"] and _ends_string(assignment)):
        return
    if value := QUOTED.match(text, end):
        content = content_of(value)
        if not is_long_enough(content) or is_placeholder(content) or _repeats_name(assignment.name, content):
            return
    else:
        is_parameter = assignment.before.endswith((b"?", b"&")) and assignment.separator == b"="
        value_pattern = _PARAMETER_VALUE if is_parameter else _BARE_VALUE
        head = value_pattern.match(assignment.after)
        if not head or is_placeholder(head[0]) or is_placeholder(assignment.after):
            return
        if not is_parameter and is_code(assignment):
            yield from _strings_in_expression(text, end)
            return
        if not is_long_enough(head[0]):
            return
        value = value_pattern.match(text, end)  # all of it, where `head` ends with the window
        if not value:
            return
    if ending["closing"] or ending["type"]:  # JSON and code keep their shape
        yield content_span(value)
    else:
        yield Span(ending.start(), value.end(), b"=***")


def _doubtful_value(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the value only if it looks like a secret by itself."""
    value = QUOTED.match(text, end, end + WINDOW) or _PLAIN_WORD.match(text, end, end + WINDOW)
    is_cut = not value and QUOTED.match(text, end)
    if is_cut or (value and looks_made_up(content_of(value))):
        yield from _assigned_value(text, start, end)


def _assignment_at(text: bytes, ending: re.Match[bytes]) -> Assignment:
    line = text[max(ending.start() - WINDOW, 0) : ending.start()].rpartition(b"\n")[2]
    before = line.rstrip(_NAME_BYTES)
    return Assignment(
        before=before,
        name=line[len(before) :],
        separator=ending["separator"] or b" = ",
        after=text[ending.end() : ending.end() + WINDOW],
    )


def _has_no_value(assignment: Assignment) -> bool:
    """Tell whether it only looks like an assignment."""
    before, name, separator, after = assignment
    if after.startswith(b"=") or (separator == b":" and after.startswith(b":")):  # `token == a`, `token::Comma`
        return not begins_with_jumble(after)
    if before.endswith(b"${") and _SHELL_DEFAULT.match(after):  # `${TOKEN:?unset}`
        return True
    if separator == b":" and name == b"pass":  # OpenSSL's `-passin pass:...`, which has a rule of its own
        return True
    return separator == b":" and (_is_git_refspec(assignment) or bool(_AWS_RESOURCE.search(before)))


def _ends_string(assignment: Assignment) -> bool:
    """Tell whether the quote after the separator closes a string, as in `input("Password: ")`."""
    quote = assignment.after.lstrip(b"\\")[:1]
    return bool(_AFTER_STRING.match(assignment.after)) and assignment.before.count(quote) % 2 == 1


def _is_git_refspec(assignment: Assignment) -> bool:
    """Tell whether it is like `git push origin fix-token:release/fix-token`."""
    target = _GIT_REF.match(assignment.after)
    if not target:
        return False
    return target[0].endswith(assignment.name) or bool(_GIT_COMMAND.search(assignment.before))


def _repeats_name(name: bytes, value: bytes) -> bool:
    """Tell whether a constant holds a name, as in `ACCESS_TOKEN = "accessToken"` and `env_token = "CI_TOKEN"`."""
    if len(value) > WINDOW or not reads_as_name(value):
        return False
    name_words = words_of(name)
    value_words = words_of(value)
    if value.isupper() and len(value_words) > 1:
        return value_words[-1:] == name_words[-1:]
    return len(value_words) > 1 and b"".join(value_words) in b"".join(name_words)


def _strings_in_expression(text: bytes, start: int) -> Iterator[Span]:
    """Mask the secret in `SecretStr("hunter22")` or `env.PASSWORD || "hunter22"`."""
    expression = _EXPRESSION_END.split(text[start : start + WINDOW], maxsplit=1)[0]
    for string in QUOTED.finditer(expression):
        content = content_of(string)
        if looks_made_up(content) and not _VARIABLE_NAME.fullmatch(content) and not _ESCAPE_OR_TEMPLATE.search(content):
            span = content_span(string)
            yield Span(start + span.start, start + span.end)


ASSIGNMENT_RULES = (
    Rule("password", PASSWORD_NAME + _AFTER_NAME, _assigned_value),
    Rule("password", rb"\b(?:PASS|Pwd)=", _assigned_value),
    Rule("named-secret", SECRET_NAME + _AFTER_NAME, _assigned_value),
    Rule("named-secret", _DOUBTFUL_NAME + _AFTER_NAME, _doubtful_value),
)
