"""Writing all that a user has stored to one file, and merging such a file into a store."""
