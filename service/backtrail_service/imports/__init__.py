"""Importing the exports of chat services into the store, which then has the only copy that backtrail keeps."""
