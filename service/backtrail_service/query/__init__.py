"""Answering questions from the store.

`scope.open_view` brings a call's sources up to date and gives a `View` of them. Every other module asks
one question of a view. What they return has been masked.
"""
