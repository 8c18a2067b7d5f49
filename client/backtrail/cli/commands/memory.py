"""`backtrail memory`: the table of its commands."""

from backtrail.cli.arguments import Command, Parser

COMMANDS = (
    Command("write", "store a memory, unless there is a near-duplicate", "memory.commands.write"),
    Command("search", "find memories by their words or their meaning", "memory.commands.search"),
    Command("list", "list memories, the pinned first", "memory.commands.list"),
    Command("show", "show a memory, and quote its evidence", "memory.commands.show"),
    Command("update", "change a memory's text, tags, pin or evidence", "memory.commands.update"),
    Command("confirm", "say that a memory still holds", "memory.commands.confirm"),
    Command("merge", "unite memories in one, and void the others", "memory.commands.merge"),
    Command("void", "withdraw a memory, but keep it and its history", "memory.commands.void"),
    Command("forget", "erase a memory and its history for good", "memory.commands.forget"),
    Command("history", "list a memory's revisions", "memory.commands.history"),
    Command("revert", "bring back an earlier revision", "memory.commands.revert"),
    Command("recall", "print a block of memories for a prompt", "memory.commands.recall"),
    Command("export", "write out every scope's memories, unmasked", "memory.commands.export"),
    Command("import", "add the memories of a file", "memory.commands.import_file"),
    Command("doctor", "report what needs attention, without any text", "memory.commands.doctor"),
)
_EXIT_CODES = "Exit codes: 0 done; 1 nothing found, a near-duplicate or a revision conflict; 4 error."


def add_arguments(parser: Parser) -> None:
    parser.epilog = _EXIT_CODES
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, dest="operation")
    for command in COMMANDS:
        # With abbreviations, `--all` would mean `--all-scopes` to every command but one.
        command.add_to(choices, allow_abbrev=False)
