"""The answers of `Index`, but for searches. Each module answers as its namesake in `store/read` does."""
