"""The store: a SQLite catalogue, record text in zstd blocks, and a gram signature for each block.

Ingest packs what readers found into a `Batch` (`packing`), and one thread applies batches (`writing`).
Queries run on snapshots in other threads or processes. `store.Store` owns the connections; the other
modules are functions of one.
"""
