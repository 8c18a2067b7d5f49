"""Long-term memory: a database of its own, whose memories cite log records by pointer.

It calls on `query` to open those pointers, and offers itself to `ingest` as one more source.
"""
