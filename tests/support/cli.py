"""Runs the CLI inside the test's process, which saves the imports that a new process pays for."""

import io
import sys
from subprocess import CompletedProcess
from unittest import mock

from backtrail.cli.main import main


def text_stream(content=""):
    return io.TextIOWrapper(io.BytesIO(content.encode()), encoding="utf-8", errors="replace", write_through=True)


def call_main(*arguments, input=""):  # noqa: A002 (subprocess.run's name for it)
    """Return what `subprocess.run` would. It swaps the process's streams, so it is not for threads."""
    argv = [str(argument) for argument in arguments]
    assert argv[:1] != ["serve"], "`serve` would replace the test's process: use `spawn`"
    stdout = text_stream()
    stderr = text_stream()
    with mock.patch.multiple(sys, stdin=text_stream(input), stdout=stdout, stderr=stderr):
        try:
            code = main(argv)
        except SystemExit as leaving:  # argparse, after --help or a wrong flag
            code = leaving.code
    return CompletedProcess(argv, code, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode())
