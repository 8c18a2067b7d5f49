"""Exporting memories to a file, and importing them from one."""
