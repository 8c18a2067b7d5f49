"""The hub on SQLite: the local store and its indexes, written by deltas in place of logs."""
