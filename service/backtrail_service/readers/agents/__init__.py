"""A module for each agent or store: its roots, and its readers."""
