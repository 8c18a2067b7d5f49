"""The engines that tests/contract runs against."""

from tests.support.queries import Queries


class LocalEngine(Queries):
    """The daemon that reads the home's logs also answers."""

    def __init__(self, home):
        self._home = home

    @property
    def client(self):
        return self._home.client

    def run(self, *arguments):
        return self._home.run(*arguments)
