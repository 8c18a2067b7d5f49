"""The conversations in the exports of chat services."""
