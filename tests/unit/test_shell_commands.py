import pytest

from backtrail_service.readers.shapes.shell import named_files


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
