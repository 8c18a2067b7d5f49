"""The table of commands. To add one, write its module and give it a line here.

A command's module has two functions:

    def add_arguments(parser: Parser) -> None
    def run(arguments: Namespace) -> bool  # False if it found nothing, which is exit code 1

A command that only holds others, such as `memory`, has no `run`.
"""

from backtrail.cli.arguments import Command

GROUPS: dict[str, list[Command]] = {
    "find and read": [
        Command("search", "find text in every agent's history, newest first", "commands.search"),
        Command("scan", "list sessions, newest first", "commands.scan"),
        Command("session", "read one session", "commands.session"),
        Command("commands", "list the commands that agents ran, and what fixed failed ones", "commands.commands"),
        Command("web", "open live sessions, search, transcripts and costs in a browser", "commands.web"),
    ],
    "go on with a session": [
        Command("resume", "start a session's agent on it again, or pick one to resume", "commands.resume"),
        Command("handoff", "sum a session up for another agent, and start that agent", "commands.handoff"),
    ],
    "trace code": [
        Command("why", "show which session and prompt wrote a line, or made a commit", "commands.why"),
        Command("recover", "put a lost file together from agents' writes and edits", "commands.recover"),
    ],
    "count": [
        Command("stats", "count sessions, messages, tokens and cost", "commands.stats"),
        Command("tools", "count tool calls", "commands.tools"),
    ],
    "follow agents at work": [
        Command("now", "show what each agent is doing", "commands.now"),
        Command("timeline", "show what was asked and done, session by session", "commands.timeline"),
        Command("tail", "print records as they are written", "commands.tail"),
        Command("wait", "wait for an agent to say something, or to finish its turn", "commands.wait"),
    ],
    "cite and remember": [
        Command("open", "show the record that a pointer cites, if it still holds", "commands.open"),
        Command("memory", "keep what is still true, with its evidence", "commands.memory"),
    ],
    "look after the store": [
        Command("doctor", "check the logs, the watcher and the store", "commands.doctor"),
        Command("locate", "list the logs that were found", "commands.locate"),
        Command("secrets", "list the credentials that leaked into logs, without showing one", "commands.secrets"),
        Command("purge", "erase sessions from backtrail's store for good", "commands.purge"),
    ],
    "move and share": [
        Command("import", "add the conversations in an export of ChatGPT or Claude.ai", "commands.import_chats"),
        Command("backup", "write all sessions and memories to one file", "commands.backup"),
        Command("restore", "merge a backup into the store, on any machine", "commands.restore"),
        Command("hub", "see many machines together: run a hub, or join one", "commands.hub"),
    ],
    "run and set up": [
        Command("install", "give your agents this history and memory: MCP, skill and hooks", "commands.install"),
        Command("uninstall", "take out of agents' settings what `install` added", "commands.uninstall"),
        Command("daemon", "start, stop or install the daemon, or ask whether it runs", "commands.daemon"),
        Command("model", "install the models that let a ranked search go by meaning", "commands.model"),
        Command("serve", "run the daemon in the foreground", "commands.serve"),
        Command("mcp", "serve history and memory to an agent, as MCP tools over stdio", "commands.mcp"),
        Command("hook", "tell an agent what it should recall, at its start or on a prompt", "commands.hook"),
        Command("completion", "print a completion script for a shell", "completion"),
        Command("version", "print the version", "commands.version"),
    ],
}

COMMANDS = {command.name: command for group in GROUPS.values() for command in group}
