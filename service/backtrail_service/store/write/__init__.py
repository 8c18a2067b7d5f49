"""Changing the store. `packing` makes a batch in a worker, and `writing` applies it in one transaction."""
