"""Backups: one file with the store and the memories, and merging such a file into any store."""
