"""Telling from a database's `-wal` which sessions its latest commits touched, so that no other need be looked at.

SQLite has no way to ask this of another program's writes, so the files are read as https://sqlite.org/fileformat.html
lays them out. No text comes from here: readers still get that through SQL. In any doubt, all sessions are compared.

`wal_file` finds the commits, `btrees` reads tables from pages, `changed_rows` compares them across a commit, and
`following` ties that to a reading.
"""
