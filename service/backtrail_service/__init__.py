"""The backtrail daemon. Logs flow through sources, readers, ingest, store, query and rpc, in that order."""
