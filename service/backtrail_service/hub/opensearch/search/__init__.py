"""Searching a cluster. It proposes candidates, and the matchers and the ranking of the local store decide."""
