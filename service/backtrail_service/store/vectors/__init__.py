"""Vectors of messages' masked text, by which a ranked search finds what was said in other words."""
