"""Telling code from a secret, where a value without quotes is assigned to a credential's name.

`password = getpass()` and `token: Token,` are code. `password: swordfish` is not. Where nothing decides, the value
counts as a secret.
"""

import re
from typing import NamedTuple

from backtrail_service.redaction.values import begins_with_jumble, is_common_word, reads_as_name, words_of


class Assignment(NamedTuple):
    before: bytes
    """The end of the line's text before the name."""
    name: bytes
    """All of it, such as `DB_PASSWORD`."""
    separator: bytes
    """With the spaces around it."""
    after: bytes
    """The start of the value and of what follows it."""


_EXPRESSION = re.compile(
    rb"""(?P<prefix>(?:[&*!(\[{@:]|\[\]|\.\.\.|\+\+|--)*)
         (?P<name>[A-Za-z_$][\w$]*(?:(?:[?!]?\.\#?|::|->)[A-Za-z_$][\w$]*)*)""",
    re.VERBOSE,
)
_MEMBER_ACCESS = re.compile(rb"[?!]?\.#?|::|->")
_LINE_END = rb"[ \t]*(?:\Z|[\r\n]|\\[nr]|//|\#\s)"
_ARGUMENTS = re.compile(
    rb"""![(\[]  # of a Rust macro
       | (?:\?\.|::)? [(\[<{]+
         (?: [)\]}\s"'`] | \\["n] | \Z | [-&*:!.$]* (?:\d+|[A-Za-z_][\w.]*) (?:[()\[\]<>{},:=\s]|![(\[]|[-+]\d\]|\Z) )
    """,
    re.VERBOSE,
)
_NAME_END = re.compile(
    rb"""[?!]? (?: [,;:)\]}>|.]* (?:[\s"'`]|\\[nrt"]|\Z)
                 | [)\]}]+ [(.{\[]
                 | [,;] [A-Za-z_.]+ [=:(,)] )  # the next argument or statement, without a space
    """,
    re.VERBOSE,
)
_UNPRONOUNCEABLE = re.compile(rb"(?i)[b-df-hj-np-tv-xz]{5}")
_VERSION_NUMBER = re.compile(rb"(?<=[a-z]{3})\d\d?(?![\da-z])|\d(?=_[a-z]{3})")
_CODE_FOLLOWS = re.compile(
    rb"[?!]?(?:,%s|[)\]>]|\s?\}|[ ](?:[=|&?+*%%{<>!]|-[ >]|(?:or|if|as|instanceof)[ ]))" % _LINE_END
)
_SENTENCE_FOLLOWS = re.compile(rb",?(?: [A-Za-z`'-]+){2}")
_DECLARATION = re.compile(
    rb"(?:\b(?:const|let|var|val|mut|pub|readonly|private|public|param|type|if|case) |self\.|this\.)\Z"
)
_PUNCTUATION = re.compile(
    rb"""[(\[{]+(?:[)\]}\s"'`]|\\["n]|\Z)  # a list, a tuple or an object
       | [bfru]{1,2}\\?["']                # a string with a prefix
       | /(?:[\^(\[\\]|\*)                 # a regex or a comment
       | -?0x[0-9A-Fa-f]{1,8}\b            # a flag or an error code
       | &'[a-z]+[ ]                       # a Rust lifetime
       | \\[nr]                            # the line's end, written out
    """,
    re.VERBOSE,
)
_CREDENTIAL_WORDS = frozenset(
    b"token tokens password passwd passphrase pass pwd secret secrets key apikey auth credential credentials".split()
)
_WELL_KNOWN_OBJECTS = (b"self", b"this", b"process", b"os", b"env", b"settings", b"config", b"args", b"var", b"secrets")


def is_code(assignment: Assignment) -> bool:
    """Tell whether the assigned value is an expression, a type or prose."""
    if _PUNCTUATION.match(assignment.after):
        return True
    if begins_with_jumble(assignment.after):
        return False
    expression = _EXPRESSION.match(assignment.after)
    if not expression:
        return False
    parts = _MEMBER_ACCESS.split(expression["name"])
    rest = assignment.after[expression.end() :]
    if _ARGUMENTS.match(rest) or (len(parts) > 1 and parts[0] in _WELL_KNOWN_OBJECTS):
        # Here a name may hold a number, as `uuid4` does.
        return all(reads_as_name(_VERSION_NUMBER.sub(b"", part, count=1)) for part in parts)
    if not _NAME_END.match(rest) or not reads_as_name(b".".join(parts)):
        return False
    if len(parts) > 1:
        return not _is_variable_setting(assignment) or parts[-1].isupper() or bool(_CODE_FOLLOWS.match(rest))
    return _is_name_in_code(assignment, parts[0], rest)


def _is_variable_setting(assignment: Assignment) -> bool:
    """Tell whether it is written as in a shell or an env file, where a value needs no quotes."""
    is_quoted_key = assignment.before.endswith((b'"', b"'")) and assignment.separator != b"="
    return not is_quoted_key and assignment.name.isupper() and assignment.separator in (b"=", b": ")


def _is_name_in_code(assignment: Assignment, value: bytes, rest: bytes) -> bool:
    """Judge a value that is one identifier, and so could as well be a password made of words."""
    words = words_of(value)
    if is_common_word(value) or _DECLARATION.search(assignment.before):
        return True
    names_credential = not _CREDENTIAL_WORDS.isdisjoint(words)
    if _is_variable_setting(assignment):
        return names_credential and value.isupper()
    # A `;` without spaces is that of a connection string.
    ends_statement = rest.startswith(b";") and assignment.separator != b"="
    is_in_brackets = assignment.before.endswith(b"(") and assignment.separator == b": " and value.islower()
    if ends_statement or b":=" in assignment.separator or (_CODE_FOLLOWS.match(rest) and not is_in_brackets):
        return True
    # In `password=my_secret_pw` and its YAML, the value is a weak password. With spaces around `=`, it is a variable.
    is_spaced = assignment.separator not in (b"=", b": ", b":** ")
    if names_credential and (is_spaced or value.isupper() or set(words) <= set(words_of(assignment.name))):
        return True
    if rest.startswith(b",") and len(words) > 1:
        return True
    # Nobody makes up a token from words, but parsers and their messages are full of tokens.
    if assignment.name.lower().endswith(b"token") and not _UNPRONOUNCEABLE.search(value):
        is_class = value.istitle()
        return len(words) > 1 or is_class or rest.startswith(b",") or _begins_sentence(assignment, rest)
    return value.istitle() and _begins_sentence(assignment, rest) and not assignment.before.strip()


def _begins_sentence(assignment: Assignment, rest: bytes) -> bool:
    return assignment.separator.strip() == b":" and bool(_SENTENCE_FOLLOWS.match(rest))
