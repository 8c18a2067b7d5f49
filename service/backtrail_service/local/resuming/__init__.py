"""Taking a session up again in its own agent: the command for that, and a new log where the old one is gone."""
