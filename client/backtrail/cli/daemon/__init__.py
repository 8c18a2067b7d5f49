"""The actions of `backtrail daemon`, and what they share. Their table is in `cli.commands.daemon`."""
