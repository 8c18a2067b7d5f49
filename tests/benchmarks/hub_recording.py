"""What a real daemon pushes of a corpus, kept in a file so that it can be pushed again without the daemon."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import zstandard

from backtrail.v1 import hub_pb2 as pb
from backtrail.v1 import hub_pb2_grpc
from tests.benchmarks.bench import command, median_seconds, scratch_daemon, seconds
from tests.benchmarks.searching import QUESTION, RARE, search
from tests.support.harness import PROGRAM

_LENGTH_BYTES = 4


class Recording:
    """Deltas, each compressed and after its length, and the figures of the daemon that made them."""

    def __init__(self, folder):
        self._deltas = folder / "deltas"
        self._figures = folder / "figures.json"
        folder.mkdir(exist_ok=True)

    def figures(self, corpus):
        """Return the local store's figures. The corpus is recorded first, unless it has been."""
        if not self._figures.exists():
            self._figures.write_text(json.dumps(self._record(corpus)))
        return json.loads(self._figures.read_text())

    def deltas(self):
        with self._deltas.open("rb") as file:
            while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                yield pb.SessionDelta.FromString(zstandard.decompress(file.read(length)))

    def _record(self, corpus):
        with scratch_daemon(corpus) as home, self._deltas.open("wb") as file, _serving(_Recorder(file)) as address:
            home.matches(QUESTION, ranked=True, limit=1)  # so that no index is being built beside what is timed
            figures = {"phrase_s": median_seconds(search(home.client, RARE), 31)}
            token_file = home.data / "recorder.token"
            token_file.write_text("recorder")

            def push():
                for words in (("join", address, "--token-file", token_file), ("push",)):
                    command(PROGRAM, "hub", *words)()

            figures["push_s"] = seconds(push)
        return figures


class _Recorder:
    """A hub that takes one machine's first push, and only writes it down."""

    def __init__(self, file):
        self._file = file
        self._held = {}

    def ListHeld(self, request, context):  # noqa: N802 (the RPC's name)
        yield pb.ListHeldResponse(machine="recorder", sessions=self._held.values())

    def ListStamps(self, request, context):  # noqa: N802 (the RPC's name)
        assert request.key not in self._held, "the corpus changed while it was being recorded"
        yield pb.ListStampsResponse()

    def Push(self, requests, context):  # noqa: N802 (the RPC's name)
        for request in requests:
            if not request.next_bytes:
                yield pb.PushResponse(revisions=[self._write(delta) for delta in request.deltas])

    def _write(self, delta):
        compressed = zstandard.compress(delta.SerializeToString(), level=1)
        self._file.write(len(compressed).to_bytes(_LENGTH_BYTES) + compressed)
        revision = delta.revision if delta.is_last else delta.base
        self._held[delta.key] = pb.HeldSession(key=delta.key, identity=delta.head.identity, revision=revision)
        return revision


@contextmanager
def _serving(recorder):
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
    hub_pb2_grpc.add_HubServiceServicer_to_server(recorder, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
