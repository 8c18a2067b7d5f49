"""`backtrail memory`: runs one of its commands, and turns a refusal into JSON and an exit code."""

from argparse import Namespace

from backtrail.cli import memory_commands, memory_documents
from backtrail.cli.connection import connect
from backtrail.cli.output.documents import print_json
from backtrail.cli.output.terminal import complain
from backtrail.errors import BacktrailError

# A well-formed call can meet these, so they exit as "nothing" does, and not as an error.
_OUTCOMES = ("MEMORY_REVISION_CONFLICT", "MEMORY_NOT_FOUND")


def run(arguments: Namespace) -> bool:
    try:
        with connect(arguments) as client:
            return bool(getattr(memory_commands, arguments.function)(client.memory, arguments))
    except BacktrailError as error:
        if arguments.json:
            print_json({"error": memory_documents.error(error, arguments.operation)}, one_line=True)
        if error.reason not in _OUTCOMES:
            raise
        complain(f"backtrail: {error}")
        return False
