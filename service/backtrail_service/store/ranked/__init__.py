"""Ranked search: postings of stemmed terms, scored by BM25."""
