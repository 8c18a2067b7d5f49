"""The browser view: a client of the daemon that renders pages for one person, on loopback.

It never asks for unmasked text. Templates escape by default, so log text stays text.
"""
