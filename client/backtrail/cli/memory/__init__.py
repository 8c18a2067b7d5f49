"""The commands of `backtrail memory`, and what they share."""
