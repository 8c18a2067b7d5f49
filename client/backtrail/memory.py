"""`Client().memory`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Unpack, cast

from backtrail import memory_requests as requests
from backtrail.connection import Connection
from backtrail.memory_requests import Access, ChangeOptions, build
from backtrail.memory_results import joined, with_quotes
from backtrail.requests import Path
from backtrail.v1 import memory_pb2 as pb
from backtrail.v1.memory_pb2_grpc import MemoryServiceStub


class Memories:
    """The memories of the working directory's project, and the global ones.

    With `expected_revision`, a change to a memory that has moved on raises BacktrailError with the reason
    MEMORY_REVISION_CONFLICT. Read with `no_redact` what you mean to write back.
    """

    def __init__(self, connection: Connection) -> None:
        self._unary = partial(connection.unary, MemoryServiceStub)
        self._stream = partial(connection.stream, MemoryServiceStub)

    def write(self, text: str, **options: Unpack[requests.WriteOptions]) -> pb.WriteMemoryResponse:
        """Beside a near-duplicate nothing is stored: the response has `candidates`, and no `memory`."""
        request = build(pb.WriteMemoryRequest, options, text=text)
        return cast(pb.WriteMemoryResponse, self._unary("WriteMemory", request))

    def search(self, query: str, **options: Unpack[requests.SearchOptions]) -> pb.SearchMemoriesResponse:
        """Its `hits` are the best first."""
        responses = self._stream("SearchMemories", build(pb.SearchMemoriesRequest, options, query=query))
        return cast(pb.SearchMemoriesResponse, joined(responses))

    def list(self, **options: Unpack[requests.ListOptions]) -> Iterator[pb.Memory]:
        """The pinned first, then the most recently updated."""
        for response in self._stream("ListMemories", build(pb.ListMemoriesRequest, options)):
            yield from response.memories

    def show(self, memory_id: int, **options: Unpack[Access]) -> pb.Memory:
        """With the quote and the present status of its evidence."""
        return with_quotes(self._stream("ShowMemory", build(pb.ShowMemoryRequest, options, id=memory_id)))

    def update(self, memory_id: int, **options: Unpack[requests.UpdateOptions]) -> pb.UpdateMemoryResponse:
        """Tags and evidence that are given replace the old."""
        request = build(pb.UpdateMemoryRequest, options, id=memory_id)
        return cast(pb.UpdateMemoryResponse, self._unary("UpdateMemory", request))

    def confirm(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        """Say that it still holds."""
        return self._change("ConfirmMemory", build(pb.ConfirmMemoryRequest, options, id=memory_id))

    def confirm_all(self, **options: Unpack[Access]) -> int:
        """Returns how many."""
        return int(self._unary("ConfirmMemory", build(pb.ConfirmMemoryRequest, options, all=True)).confirmed)

    def merge(self, target: int, sources: Sequence[int], **options: Unpack[requests.MergeOptions]) -> pb.Memory:
        """The target gets the tags and evidence of the sources, which become void."""
        return self._change("MergeMemories", build(pb.MergeMemoriesRequest, options, id=target, sources=sources))

    def void(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        """Withdraw it, but keep it and its history."""
        return self._change("VoidMemory", build(pb.VoidMemoryRequest, options, id=memory_id))

    def forget(self, memory_id: int, **options: Unpack[ChangeOptions]) -> None:
        """Erase it and its history for good."""
        self._unary("ForgetMemory", build(pb.ForgetMemoryRequest, options, id=memory_id))

    def history(self, memory_id: int, **options: Unpack[Access]) -> Iterator[pb.Revision]:
        """The oldest first."""
        for response in self._stream("ListRevisions", build(pb.ListRevisionsRequest, options, id=memory_id)):
            yield from response.revisions

    def revert(self, memory_id: int, revision: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        """Make a new revision with the content of an earlier one."""
        return self._change("RevertMemory", build(pb.RevertMemoryRequest, options, id=memory_id, revision=revision))

    def recall(self, **options: Unpack[requests.RecallOptions]) -> pb.RecallMemoriesResponse:
        """Its `text` is a block for a prompt."""
        return cast(pb.RecallMemoriesResponse, self._unary("RecallMemories", build(pb.RecallMemoriesRequest, options)))

    def export(self, style: str = "backtrail") -> tuple[bytes, pb.ExportSummary]:
        """A JSON file with every scope's memories, unmasked. `style` may be "dsh-ltm"."""
        responses = list(self._stream("ExportMemories", pb.ExportMemoriesRequest(format=style)))
        return b"".join(response.data for response in responses), responses[-1].summary

    def import_file(self, file: Path | bytes, *, renumber: bool = False) -> pb.ImportMemoriesResponse:
        """An export, or a database of dsh-ltm or dsh-memory. This process reads it, and never changes it."""
        return cast(pb.ImportMemoriesResponse, self._unary("ImportMemories", [*requests.upload(file, renumber)]))

    def doctor(self, **options: Unpack[requests.DoctorOptions]) -> pb.DiagnoseMemoriesResponse:
        """What needs attention, without any memory's text."""
        responses = self._stream("DiagnoseMemories", build(pb.DiagnoseMemoriesRequest, options))
        return cast(pb.DiagnoseMemoriesResponse, joined(responses))

    def _change(self, method: str, request: object) -> pb.Memory:
        return cast(pb.Memory, self._unary(method, request).memory)
