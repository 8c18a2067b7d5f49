"""Short ways to ask, shared by a home and an engine."""

import json
from pathlib import Path


class Queries:
    """A subclass supplies `client`, and `run`, which runs a command of the CLI."""

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def search(self, query, **options):
        """The snippets of all matches."""
        return [match.record.text for match in self.matches(query, **options)]

    def matches(self, query, **options):
        return list(self.client.search(query, **{"fresh": True, "limit": 0, **options}))

    def records(self, **options):
        return list(self.client.records(fresh=True, **options))

    def said(self, **options):
        """The role, part and text of every record."""
        return [(record.role, record.part, record.text) for record in self.records(**options)]

    def sessions(self, **options):
        return {session.session: session for session in self.client.sessions(fresh=True, **options)}

    def stats(self, **options):
        return self.client.stats(fresh=True, **options).finish()

    def tokens(self, **options):
        """In, out, cache read and cache write."""
        totals = self.stats(**options).totals
        return totals.tokens_in, totals.tokens_out, totals.tokens_cache_read, totals.tokens_cache_write

    def tools(self, **options):
        return {tool.name: tool.count for tool in self.client.tools(fresh=True, **options)}

    def mid_turn(self, session):
        """None where the log does not tell."""
        (standing,) = self.client.now(sessions=session, fresh=True)
        return standing.mid_turn if standing.HasField("mid_turn") else None

    def coverage(self, **options):
        call = self.client.stats(fresh=True, **options)
        call.finish()
        return call.coverage

    def skipped(self, **options):
        """Reasons by file name."""
        return {Path(each.path).name: each.reason for each in self.coverage(**options).skipped}
