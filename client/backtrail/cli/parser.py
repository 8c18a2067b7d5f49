"""The whole command line, built from the table of commands."""

import argparse
import sys

from backtrail.cli.arguments import Parser
from backtrail.cli.commands import COMMANDS, GROUPS
from backtrail.errors import BacktrailError
from backtrail.version import __version__

_OPTIONS = """options:
  -h, --help  show this help; after a command, show its flags
  --version   print the version"""

_EXAMPLES = """examples:
  backtrail search "login loop"             find it in every agent's history
  backtrail scan --since 3d                 the sessions of the last three days
  backtrail session 3d0250                  read one, by the start of its id
  backtrail now                             what each agent is doing
  backtrail stats --daily --agent codex     messages and tokens by day

Exit codes: 0 found, 1 nothing found, 4 error."""


class _MainParser(Parser):
    def format_help(self) -> str:
        """List the commands by job. argparse can only put them in one list."""
        width = max(map(len, COMMANDS))
        sections = [self.format_usage().rstrip(), "Search the history of every coding agent on this machine."]
        for job, commands in GROUPS.items():
            lines = [f"    {command.name:{width}}  {command.summary}" for command in commands]
            sections.append("\n".join([f"{job}:", *lines]))
        return "\n\n".join([*sections, _OPTIONS, _EXAMPLES]) + "\n"


def build(only: str | None = None) -> Parser:
    """Return the parser. With `only`, the other commands are left out, which is quicker."""
    parser = _MainParser(prog="backtrail")
    parser.add_argument("--version", action="version", version=f"backtrail {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True, prog="backtrail", parser_class=Parser)
    for command in COMMANDS.values():
        if only in (None, command.name):
            command.add_to(choices)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    if not argv:
        build().print_help(sys.stderr)
        raise BacktrailError("name a command", "INVALID_ARGUMENT")
    command = argv[0] if argv[0] in COMMANDS else None
    return build(only=command).parse_args(argv)
