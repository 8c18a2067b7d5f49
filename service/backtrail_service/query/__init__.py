"""Answering questions, on any engine.

Each module asks one question of a `View`, through its `Index`. What they return has been masked.
"""
