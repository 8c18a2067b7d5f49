"""`Client().memory`."""

from collections.abc import Iterator, Sequence
from typing import Unpack

from backtrail import memory_requests as requests
from backtrail.connection import Connection
from backtrail.memory_requests import Access, ChangeOptions, build
from backtrail.memory_results import joined, with_quotes
from backtrail.options import documented
from backtrail.requests import Path
from backtrail.v1 import memory_pb2 as pb


@documented()
class Memories:
    """The memories of the working directory's project, and the global ones.

    With `expected_revision`, a change to a memory that has moved on raises BacktrailError with the reason
    MEMORY_REVISION_CONFLICT. Read with `no_redact` what you mean to write back.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def write(self, text: str, **options: Unpack[requests.WriteOptions]) -> pb.WriteMemoryResponse:
        """Store a memory. Beside a near-duplicate nothing is stored: the response has `candidates`, and no `memory`."""
        request = build(pb.WriteMemoryRequest, options, text=text)
        return self._connection.call(lambda stubs: stubs.memory.WriteMemory, request)

    def search(self, query: str, **options: Unpack[requests.SearchOptions]) -> pb.SearchMemoriesResponse:
        """Find memories by their words, and by meaning if models are installed. `hits` has the best first."""
        request = build(pb.SearchMemoriesRequest, options, query=query)
        responses = self._connection.responses(lambda stubs: stubs.memory.SearchMemories, request)
        return joined(responses)

    def list(self, **options: Unpack[requests.ListOptions]) -> Iterator[pb.Memory]:
        """Yield memories: the pinned first, then the most recently updated."""
        request = build(pb.ListMemoriesRequest, options)
        for response in self._connection.responses(lambda stubs: stubs.memory.ListMemories, request):
            yield from response.memories

    def show(self, memory_id: int, **options: Unpack[Access]) -> pb.Memory:
        """Return a memory, with the quote and the present status of its evidence."""
        request = build(pb.ShowMemoryRequest, options, id=memory_id)
        responses = self._connection.responses(lambda stubs: stubs.memory.ShowMemory, request)
        return with_quotes(responses)

    def update(self, memory_id: int, **options: Unpack[requests.UpdateOptions]) -> pb.UpdateMemoryResponse:
        """Change a memory. Tags and evidence that are given replace the old."""
        request = build(pb.UpdateMemoryRequest, options, id=memory_id)
        return self._connection.call(lambda stubs: stubs.memory.UpdateMemory, request)

    def confirm(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        """Record that a memory still holds."""
        request = build(pb.ConfirmMemoryRequest, options, id=memory_id)
        response = self._connection.call(lambda stubs: stubs.memory.ConfirmMemory, request)
        return response.memory

    def confirm_all(self, **options: Unpack[Access]) -> int:
        """Confirm every memory in reach, and return how many there were."""
        request = build(pb.ConfirmMemoryRequest, options, all=True)
        response = self._connection.call(lambda stubs: stubs.memory.ConfirmMemory, request)
        return response.confirmed

    def merge(self, target: int, sources: Sequence[int], **options: Unpack[requests.MergeOptions]) -> pb.Memory:
        """Give the target the tags and evidence of the sources, which become void."""
        request = build(pb.MergeMemoriesRequest, options, id=target, sources=sources)
        response = self._connection.call(lambda stubs: stubs.memory.MergeMemories, request)
        return response.memory

    def void(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        """Withdraw a memory, but keep it and its history."""
        request = build(pb.VoidMemoryRequest, options, id=memory_id)
        response = self._connection.call(lambda stubs: stubs.memory.VoidMemory, request)
        return response.memory

    def forget(self, memory_id: int, **options: Unpack[ChangeOptions]) -> None:
        """Erase a memory and its history for good."""
        request = build(pb.ForgetMemoryRequest, options, id=memory_id)
        self._connection.call(lambda stubs: stubs.memory.ForgetMemory, request)

    def history(self, memory_id: int, **options: Unpack[Access]) -> Iterator[pb.Revision]:
        """Yield a memory's revisions, the oldest first."""
        request = build(pb.ListRevisionsRequest, options, id=memory_id)
        for response in self._connection.responses(lambda stubs: stubs.memory.ListRevisions, request):
            yield from response.revisions

    def revert(self, memory_id: int, revision: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        """Make a new revision with the content of an earlier one."""
        request = build(pb.RevertMemoryRequest, options, id=memory_id, revision=revision)
        response = self._connection.call(lambda stubs: stubs.memory.RevertMemory, request)
        return response.memory

    def recall(self, **options: Unpack[requests.RecallOptions]) -> pb.RecallMemoriesResponse:
        """Choose memories for a prompt. The `text` of the response is the block."""
        request = build(pb.RecallMemoriesRequest, options)
        return self._connection.call(lambda stubs: stubs.memory.RecallMemories, request)

    def export(self, style: str = "backtrail") -> tuple[bytes, pb.ExportSummary]:
        """Return a JSON file with every scope's memories, unmasked, and a summary. `style` may be "dsh-ltm"."""
        request = pb.ExportMemoriesRequest(format=style)
        stream = self._connection.responses(lambda stubs: stubs.memory.ExportMemories, request)
        responses = list(stream)
        return b"".join(response.data for response in responses), responses[-1].summary

    def import_file(self, file: Path | bytes, *, renumber: bool = False) -> pb.ImportMemoriesResponse:
        """Import an export, or a database of dsh-ltm or dsh-memory. This process reads it, and never changes it."""
        chunks = requests.upload(file, renumber)
        return self._connection.upload(lambda stubs: stubs.memory.ImportMemories, list(chunks))

    def doctor(self, **options: Unpack[requests.DoctorOptions]) -> pb.DiagnoseMemoriesResponse:
        """Report what needs attention, without any memory's text."""
        request = build(pb.DiagnoseMemoriesRequest, options)
        responses = self._connection.responses(lambda stubs: stubs.memory.DiagnoseMemories, request)
        return joined(responses)
