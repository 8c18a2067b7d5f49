"""Managing the tokens of the hub under this home, which only its owner can do."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from backtrail import hub_process
from backtrail.connection import Connection
from backtrail.endpoint import Endpoint
from backtrail.v1 import hub_pb2 as pb
from backtrail.v1.hub_pb2_grpc import TokenServiceStub


class HubTokens:
    """The calls of TokenService. `hub_tokens()` makes one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, machine: str, reads_all: bool = False) -> str:
        """Make a token for a machine, and return it. It cannot be shown again."""
        request = pb.AddTokenRequest(machine=_valid(machine), reads_all=reads_all)
        return self._connection.call(lambda stubs: stubs.of(TokenServiceStub).AddToken, request).token

    def grants(self) -> list[pb.TokenGrant]:
        """Return what each token allows, by machine."""
        request = pb.ListTokensRequest()
        return list(self._connection.call(lambda stubs: stubs.of(TokenServiceStub).ListTokens, request).grants)

    def revoke(self, machine: str) -> None:
        """Delete a machine's token, and end its open calls. Its sessions stay."""
        request = pb.RevokeTokenRequest(machine=_valid(machine))
        self._connection.call(lambda stubs: stubs.of(TokenServiceStub).RevokeToken, request)


@contextmanager
def hub_tokens() -> Iterator[HubTokens]:
    """Yield the tokens of the hub under this home. If none runs, one is started for the while."""
    with hub_process.owner_address() as address, closing(Connection(Endpoint(address, {}), None)) as connection:
        yield HubTokens(connection)


def _valid(name: str) -> str:
    return name.encode(errors="replace").decode()
