"""Keeping the store up to date with the sources.

`indexer` decides when, `tracked` finds what changed in one source, and `reading` runs the readers over
those files, in a thread or a worker process. `watcher` turns file events into refreshes.
"""
