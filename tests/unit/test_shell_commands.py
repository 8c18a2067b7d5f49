import shlex
from contextlib import suppress
from itertools import groupby

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from backtrail_service.readers.shapes.shell import named_files, simple_commands


@pytest.mark.parametrize(
    ("command", "files", "edits"),
    [
        (
            ["bash", "-lc", "cd x && nl -ba a.py | sed -n '1,5p'; head -n 20 'b c.md' 2>/dev/null"],
            ("a.py", "b c.md"),
            False,
        ),
        ("cat <<'EOF' > out.txt\ncat not-this\nEOF", ("out.txt",), True),
        ("sed -i 's/a/b/' a.py && cat b.py", ("a.py",), True),
        ("echo cat food; cat *.py $FILE", (), False),
    ],
)
def test_a_command_names_the_files_that_it_reads_or_edits(command, files, edits):
    assert named_files(command) == (files, edits)


def commands_by_shlex(script):
    separators = "();|&\n`"
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=separators)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands = []
    with suppress(ValueError):  # an unclosed quote
        for is_separator, words in groupby(lexer, key=lambda word: bool(word) and not word.strip(separators)):
            if not is_separator:
                commands.append(list(words))
    return commands


@given(st.text("ab é#$> \t\r\n\v;&|(`'\"\\", max_size=14))
@example(r"""a 'b; c'd "e \" \$f" '' \;; g "unclosed""")
def test_words_are_split_as_shlex_splits_them(script):
    assert list(simple_commands(script)) == commands_by_shlex(script)
