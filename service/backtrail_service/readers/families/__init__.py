"""What one agent, or a few kindred ones, need beyond their module in `agents/`. Plugins should not import these."""
