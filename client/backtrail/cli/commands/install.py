"""`backtrail install`."""

from argparse import BooleanOptionalAction, Namespace

from backtrail.cli.arguments import Parser, add_json
from backtrail.cli.connection import connect
from backtrail.cli.output import wiring

AGENT_NAMES = "claude, codex, gemini, opencode, cursor or copilot"


def add_arguments(parser: Parser) -> None:
    parser.add_argument("agents", nargs="*", type=str.lower, metavar="AGENT", help=f"{AGENT_NAMES}; else all found")
    parser.add_argument("--recall", action=BooleanOptionalAction, help="also recall past sessions that fit each prompt")
    parser.flag("--dry-run", "show the diff, and write nothing")
    add_json(parser)
    parser.examples("", "claude codex --recall", "--dry-run")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        agents = client.install(arguments.agents, recall=arguments.recall, dry_run=arguments.dry_run).agents
    wiring.print_report(
        "install",
        agents,
        arguments,
        if_none=f"Found no agent. Name one to wire it anyway: {AGENT_NAMES}.",
        if_changed="Next, run `backtrail doctor`, which reads the logs and checks the wiring, and restart your agents.",
    )
    return bool(agents) and not wiring.count_refused(agents)
