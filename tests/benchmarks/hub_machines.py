"""Simulated machines. Each has a token and a connection of its own, and speaks Push as a daemon does."""

import asyncio
import random
import time
import zlib
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import grpc

from backtrail.v1 import hub_pb2 as pb
from backtrail.v1.hub_pb2_grpc import HubServiceStub
from tests.support.bare_machines import first_delta, new_identity, said

_CHANNEL_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
_LARGEST_UNANNOUNCED = 64 << 10
_BYTES_IN_FLIGHT = 64 << 20
_RETRY_S = 1
_SENTENCE = "the test fails when retry budget runs out in handler so we return early and log value of session"


class SimulatedMachine:
    def __init__(self, address, token):
        self.channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self.refusals = 0
        self._metadata = [("authorization", f"Bearer {token}")]
        self._stream = None
        self._turn = asyncio.Lock()
        self._live_session = new_identity()
        self._appended = 0

    async def push(self, delta):
        """Return once the hub has stored a delta. Those of one machine go in order."""
        async with self._turn:
            response = await self._send(pb.PushRequest(deltas=[delta]))
        assert response.revisions == [delta.revision if delta.is_last else delta.base]

    async def append(self):
        """Add a message of about 400 bytes to the machine's live session."""
        self._appended += 1
        number = self._appended
        record = said(number, " ".join(random.choices(_SENTENCE.split(), k=70)))
        now = datetime.now(UTC)
        record.time.written = now.isoformat()
        record.time.instant = round(now.timestamp() * 1000)
        await self.push(first_delta(self._live_session, record, base=number - 1, revision=number))

    async def _send(self, request):
        while True:
            self._stream = self._stream or HubServiceStub(self.channel).Push(metadata=self._metadata)
            try:
                with suppress(asyncio.InvalidStateError):  # the stream has ended, and reading tells why
                    if request.ByteSize() > _LARGEST_UNANNOUNCED:
                        await self._stream.write(pb.PushRequest(next_bytes=request.ByteSize()))
                    await self._stream.write(request)
                return await self._stream.read()
            except grpc.RpcError as error:
                if error.code() is not grpc.StatusCode.RESOURCE_EXHAUSTED:
                    raise
            self._stream = None
            self.refusals += 1
            await asyncio.sleep(_RETRY_S)


@asynccontextmanager
async def connected(address, tokens):
    machines = [SimulatedMachine(address, token) for token in tokens]
    try:
        yield machines
    finally:
        await asyncio.gather(*(machine.channel.close() for machine in machines))


async def replay(machines, recording, copies):
    """Push the recorded sessions once for each number in `copies`, as other sessions each time.

    A session goes to one of the machines, and many push at once. Return the number of records.
    """
    records = 0
    in_flight = {}
    for copy in copies:
        for delta in recording.deltas():
            _disguise(delta, copy)
            machine = machines[zlib.crc32(delta.key.encode()) % len(machines)]
            in_flight[asyncio.create_task(machine.push(delta))] = delta.ByteSize()
            records += len(delta.records)
            while sum(in_flight.values()) > _BYTES_IN_FLIGHT:
                done, _ = await asyncio.wait(in_flight, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    del in_flight[task]
                    task.result()
    await asyncio.gather(*in_flight)
    return records


def _disguise(delta, copy):
    head = delta.head
    delta.key += f"-{copy}"
    head.name += f"-{copy}"
    head.native_id += f"-{copy}"
    head.path += f"-{copy}"
    for field in ("identity", "parent_identity", "origin"):
        if identity := getattr(head, field):
            setattr(head, field, identity ^ copy)


async def keep_appending(machine, every_s, until):
    """Append at this pace, or as fast as the hub allows, until a time. Return how many records were stored."""
    count = 0
    due = time.monotonic() + random.uniform(0, every_s)
    while max(due, time.monotonic()) < until:
        await asyncio.sleep(due - time.monotonic())
        await machine.append()
        count += 1
        due += every_s
    return count
