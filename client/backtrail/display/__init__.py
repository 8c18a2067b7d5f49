"""Showing history to people: what the command line and the browser view share."""
