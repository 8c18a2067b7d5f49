"""Choosing a session in a terminal: `choices` finds them, and `screen` shows them."""
