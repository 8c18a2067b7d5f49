"""Secrets that are given to a command as arguments."""

import re
from collections.abc import Iterator
from functools import partial

from backtrail_service.redaction.assignments import PASSWORD_NAME, SECRET_NAME
from backtrail_service.redaction.model import Rule, Span
from backtrail_service.redaction.values import (
    QUOTED,
    WINDOW,
    content_of,
    content_span,
    is_common_word,
    is_placeholder,
    looks_made_up,
)

# Programs, and what stands before the password among their arguments. A short option means nothing without its
# program: `-p` is also a port.
_USER = rb"""\\?["']?[^\s:"']*:"""
_PASSWORD_OPTIONS = {
    rb"mysql\w*|mariadb[\w-]*": rb" -p(?!(?:rint0?|erm|rune|ath)\s)",
    rb"7z[ar]?|rar|unrar": rb" -p",
    rb"sshpass": rb"(?<=sshpass)(?: -v)? +-p *",
    rb"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|acr|oc|cf) login": rb" -p[ =]*",
    rb"mongo(?:sh|dump|restore|export|import)?": rb" -p +",
    rb"redis-cli|valkey-cli": rb" -a +| (?:AUTH|auth) +",
    rb"sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub": rb" -P *",
    rb"ldap(?:search|add|modify|delete|passwd|whoami)": rb" -w +",
    rb"curl": rb" (?:-[a-zA-Z]{0,4}u|-U|--user|--proxy-user)[ =]*" + _USER,
    rb"https?|xh": rb" (?:-a|--auth)[ =]+" + _USER,
    rb"smbclient|rpcclient": rb""" -U *["']?[^\s%]{0,80}%""",
    rb"htpasswd": rb" -[a-zA-Z]{0,4}b[a-zA-Z]{0,4} +(?:[^\s]{1,200} +){1,2}",
    rb"openssl": rb"""[ "']pass:| -k +""",
}
# The rest of a command: up to a line's end that is not escaped, or a `;`, `|` or `&` outside quotes.
_ARGUMENTS = rb"""(?:'[^'\n]*'|"[^"\n]*"|\\\r?\n|[^\n;|&])*"""
_WORD = re.compile(rb"""(?:[^\s"'`;|\\&]|&(?!&)|\\[^nr"\s])++""")
_ECHO = re.compile(rb"echo (?:-n )?")
_PORTS_OR_IDS = re.compile(rb"\d{1,5}|[\d.]+:[\d:]+(?:/\w+)?")
_TAKES_NO_SECRET = re.compile(rb"-(?:no|ask|with|use|show|print|prompt|generate|skip|reset|max|eos|bos|pad|stop)-")
_NAMES_A_VALUE = re.compile(rb"[A-Z_]+[,.\]]*|\[.*|\w+=\w.*|[a-z]{1,3}|.{1,3}")


def _argument_at(text: bytes, start: int) -> re.Match[bytes] | None:
    """Read one argument, unless it is an option or a placeholder. Its content is the match's last group, if any."""
    head = text[start : start + WINDOW].lstrip(b"\\\"'")
    if text.startswith((b"-", b"<", b">", b"`"), start) or is_placeholder(head):
        return None
    argument = QUOTED.match(text, start) or _WORD.match(text, start)
    if not argument or not content_of(argument) or is_placeholder(content_of(argument)):
        return None
    return argument


def _after_option(option: re.Pattern[bytes], text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the argument after each `option` of the command."""
    position = start
    while found := option.search(text, position, end):
        position = found.end()
        if argument := _argument_at(text, position):
            position = argument.end()
            # `docker run --name mysql -p3306:3306`
            if not _PORTS_OR_IDS.fullmatch(content_of(argument)):
                yield content_span(argument)


def _program_rule(program: bytes, option: bytes) -> Rule:
    name = rb"(?:\b|\\n)(?:%s) " % program
    return Rule("command-password", name + _ARGUMENTS, partial(_after_option, re.compile(option)), cue=name)


def _after_long_option(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask the argument of an option like `--password`, but not the words after it in a help text."""
    if _TAKES_NO_SECRET.search(text, start, end):
        return
    head = _WORD.match(text, end, end + WINDOW)
    if head and _is_help_text(head[0]):
        return
    if argument := _argument_at(text, end):
        yield content_span(argument)


def _is_help_text(word: bytes) -> bool:
    """Tell whether the word names or describes a value, as in `--password PASSWORD` and `--token flag`."""
    if looks_made_up(word):
        return False
    return bool(_NAMES_A_VALUE.fullmatch(word)) or is_common_word(word.rstrip(b".,)"))


def _echoed(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Mask what `echo` pipes into a program that reads a password."""
    echo = _ECHO.match(text, start)
    if not echo:
        return
    if argument := _argument_at(text, echo.end()):
        yield content_span(argument)


_LONG_OPTION = rb"(?:^|[\s\"'`])--?[\w-]*?(?:%s|%s|pass) +" % (PASSWORD_NAME, SECRET_NAME)
_READS_PASSWORD = rb"(?:sudo -k?S|(?:sudo )?chpasswd|[\w .:/@-]* --(?:password-stdin|with-token))"

COMMAND_RULES = (
    *(_program_rule(program, option) for program, option in _PASSWORD_OPTIONS.items()),
    Rule("command-password", _LONG_OPTION, _after_long_option),
    Rule("command-password", _ECHO.pattern + rb"[^\s|]+ ?\| ?" + _READS_PASSWORD, _echoed),
)
