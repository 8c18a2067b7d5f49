"""The engines that tests/contract runs against."""

import os

from tests.support.hubs import leave, push, unique_name
from tests.support.queries import Queries


class LocalEngine(Queries):
    """The daemon that reads the home's logs also answers."""

    is_hub = False
    after_agent = ""
    """What the CLI prints after an agent's name."""
    keeps_secrets = True
    """Whether it has the text from before masking."""

    def __init__(self, home):
        self._home = home

    @property
    def client(self):
        return self._home.client

    def run(self, *arguments):
        return self._home.run(*arguments)


class HubEngine(Queries):
    """A hub answers, with a token that reads only the home's machine. The home pushes before each question."""

    is_hub = True
    keeps_secrets = False

    def __init__(self, home, hub):
        if "BACKTRAIL_CONFIG" not in os.environ:
            home.configure()  # a machine pushes by the config file that it had when it joined
        self._home = home
        machine = unique_name()
        self.after_agent = f"@{machine}"
        self._client = hub.client(hub.join(home, machine))

    @property
    def client(self):
        push(self._home)
        list(self._client.tools(fresh=True))  # so that a call without `fresh` sees the push too
        return self._client

    def run(self, *arguments):
        push(self._home)
        return self._home.run(*arguments, "--hub")

    def close(self):
        self._client.close()
        leave(self._home)
