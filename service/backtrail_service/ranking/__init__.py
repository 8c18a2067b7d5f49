"""Ranking by words, for every engine: what is indexed, how it is scored, and what is shown of it."""
