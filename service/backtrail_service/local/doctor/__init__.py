"""Checks that say where they looked and what they saw. One that could not look says so, and never "ok"."""
