"""The SQLite engine: a catalogue, record text in zstd blocks, and the indexes that are derived from them.

`store.Store` owns the connections, and most other modules are functions of one. Ingest packs what readers found
into a batch, and one thread applies batches (`write/`). Queries reach it through `index.SqliteIndex`, and run on
snapshots in other threads or processes (`read/`, `exact/`, `ranked/`).
"""
