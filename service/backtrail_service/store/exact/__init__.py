"""Exact search: a signature for each block of text rules out most blocks, and the rest are scanned."""
