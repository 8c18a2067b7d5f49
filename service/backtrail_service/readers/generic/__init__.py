"""Readers for files of no known agent: one for each format, guided by the usual names of fields."""
