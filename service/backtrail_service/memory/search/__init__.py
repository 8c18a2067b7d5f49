"""Finding memories by a query, and finding those that say nearly the same."""
