"""Keeping the store up to date with the sources.

- When: `indexer` serves calls, `watcher` turns file events into refreshes, and `screening` rules out idle sources.
- What: `tracked` refreshes one source, and `changes` compares its files with the store, which gives `jobs`.
- Where: `pipeline` runs them in a thread, on bytes from `prefetch`, or in workers; `bundles` joins small sources.
- How: `reading` and `line_reading` run the readers, and `file_output` and `batching` pack what they give.
- What may be trusted: `checkpoint` for a grown file, `versions` after an upgrade, `wal` and `commits` for a database.
"""
