"""A digest of a session for the agent that takes over: `gathering` finds the facts, and `digest` words them."""
