"""A module for each command. Their table is in `cli.commands.memory`."""
