"""Shapes that several agents' logs have in common."""
