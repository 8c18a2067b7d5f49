"""Putting backtrail into agents' settings, and taking it out again."""
