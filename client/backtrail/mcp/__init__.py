"""The MCP server: a client of the daemon that speaks to agents.

Its reader is a model, so it never asks for unmasked text, and `replies` bounds and fences all that it recalls.
"""
