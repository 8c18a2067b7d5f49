"""Keeping a hub up to date with this machine's sessions. See references/hub.md."""
