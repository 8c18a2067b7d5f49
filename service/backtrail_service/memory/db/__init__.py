"""memory.db: its tables, the queries that read them, and the transactions that change them."""
