"""The asyncio client."""

from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from backtrail import hub_requests, requests, wiring_requests
from backtrail.async_memory import AsyncMemories
from backtrail.client import Client
from backtrail.connection import AsyncConnection
from backtrail.endpoint import Credentials, Endpoint
from backtrail.hub_requests import JoinOptions
from backtrail.options import documented
from backtrail.requests import (
    CommandOptions,
    DiagnoseOptions,
    Filters,
    ListOptions,
    OpenOptions,
    PurgeOptions,
    ReadOptions,
    RecallOptions,
    RecoverOptions,
    Request,
    SearchOptions,
    SecretsOptions,
    StatsOptions,
    TranscriptOptions,
    WaitOptions,
    WatchOptions,
    WhyCommitOptions,
    WhyOptions,
    build,
)
from backtrail.results import AsyncResults, OnProgress
from backtrail.v1 import backups_pb2 as backups
from backtrail.v1 import edits_pb2 as edits
from backtrail.v1 import imports_pb2 as imports
from backtrail.v1 import joining_pb2 as joining
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1 import models_pb2 as models
from backtrail.v1 import resume_pb2 as resume
from backtrail.v1 import states_pb2 as states
from backtrail.v1 import wiring_pb2 as wiring
from backtrail.v1.commands_pb2 import CommandRun, CommandsSummary, ListCommandsRequest
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.recall_pb2 import RecallResponse
from backtrail.v1.secrets_pb2 import ListSecretsRequest, Secret, SecretTotals
from backtrail.v1.transcripts_pb2 import TranscriptEntry, TranscriptPage
from backtrail.watching import AsyncWatch
from backtrail.wiring_requests import InstallOptions, UninstallOptions

if TYPE_CHECKING:
    from backtrail.connection import StreamRpc


@documented(like=Client)
class AsyncClient:
    """`Client` for asyncio: the same methods, awaited or iterated with `async for`."""

    def __init__(
        self,
        address: str | None = None,
        *,
        hub: bool = False,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **credentials: Unpack[Credentials],
    ) -> None:
        self._connection = AsyncConnection(Endpoint(address, credentials, hub), timeout)
        self._on_progress = on_progress
        self.memory = AsyncMemories(self._connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def locate(self) -> logs.LocateResponse:
        return await self._connection.call(lambda stubs: stubs.logs.Locate, requests.locate())

    async def install(self, agents: requests.Names = (), **options: Unpack[InstallOptions]) -> wiring.InstallResponse:
        return await self._connection.call(lambda stubs: stubs.logs.Install, wiring_requests.install(agents, options))

    async def uninstall(
        self, agents: requests.Names = (), **options: Unpack[UninstallOptions]
    ) -> wiring.UninstallResponse:
        return await self._connection.call(
            lambda stubs: stubs.logs.Uninstall, wiring_requests.uninstall(agents, options)
        )

    def sessions(self, **options: Unpack[ListOptions]) -> AsyncResults[Session, logs.SessionTotals]:
        request = build(logs.ListSessionsRequest, options)
        return self._stream(lambda stubs: stubs.logs.ListSessions, request, field="sessions")

    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> AsyncResults[logs.Match, logs.SearchSummary]:
        request = build(logs.SearchRequest, options, query=query)
        return self._stream(lambda stubs: stubs.logs.Search, request, field="matches")

    def read_session(self, session: str, **options: Unpack[ReadOptions]) -> AsyncResults[Record, Session]:
        request = build(logs.ReadSessionRequest, options, session=session)
        return self._stream(lambda stubs: stubs.logs.ReadSession, request, field="records")

    def transcript(
        self, session: str = "", **options: Unpack[TranscriptOptions]
    ) -> AsyncResults[TranscriptEntry, TranscriptPage]:
        request = requests.transcript(session, options)
        return self._stream(lambda stubs: stubs.logs.ReadTranscript, request, field="entries")

    def records(self, **options: Unpack[ReadOptions]) -> AsyncResults[Record, None]:
        request = build(logs.StreamRecordsRequest, options)
        return self._stream(lambda stubs: stubs.logs.StreamRecords, request, field="records")

    def stats(self, **options: Unpack[StatsOptions]) -> AsyncResults[None, logs.Stats]:
        request = build(logs.GetStatsRequest, options)
        return self._stream(lambda stubs: stubs.logs.GetStats, request, field=None)

    def tools(self, **options: Unpack[Filters]) -> AsyncResults[logs.ToolCount, None]:
        request = build(logs.ListToolsRequest, options)
        return self._stream(lambda stubs: stubs.logs.ListTools, request, field="tools")

    def commands(self, text: str = "", **options: Unpack[CommandOptions]) -> AsyncResults[CommandRun, CommandsSummary]:
        request = build(ListCommandsRequest, options, text=text)
        return self._stream(lambda stubs: stubs.logs.ListCommands, request, field="commands")

    def secrets(self, **options: Unpack[SecretsOptions]) -> AsyncResults[Secret, SecretTotals]:
        request = build(ListSecretsRequest, options)
        return self._stream(lambda stubs: stubs.logs.ListSecrets, request, field="secrets")

    async def purge(self, **options: Unpack[PurgeOptions]) -> list[Session]:
        request = build(logs.PurgeRequest, options)
        return [session async for session in self._stream(lambda stubs: stubs.logs.Purge, request, field="sessions")]

    def backup(self, path: requests.Path, *, overwrite: bool = False) -> AsyncResults[None, backups.Backup]:
        return self._stream(lambda stubs: stubs.logs.WriteBackup, requests.backup(path, overwrite), field=None)

    def restore(self, path: requests.Path) -> AsyncResults[None, backups.Restoration]:
        return self._stream(lambda stubs: stubs.logs.RestoreBackup, requests.restore(path), field=None)

    def import_chats(self, path: requests.Path) -> AsyncResults[None, imports.ChatImport]:
        return self._stream(lambda stubs: stubs.logs.ImportChats, requests.import_chats(path), field=None)

    def open(self, pointer: str, **options: Unpack[OpenOptions]) -> AsyncResults[Record, logs.Citation]:
        request = build(logs.OpenRequest, options, pointer=pointer)
        return self._stream(lambda stubs: stubs.logs.Open, request, field="records")

    def timeline(self, **options: Unpack[ListOptions]) -> AsyncResults[logs.TimelineEntry, logs.SessionTotals]:
        request = build(logs.TimelineRequest, options)
        return self._stream(lambda stubs: stubs.logs.Timeline, request, field="entries")

    def now(self, **options: Unpack[ListOptions]) -> AsyncResults[logs.ActiveSession, logs.Present]:
        request = build(logs.NowRequest, {"fresh": True, **requests.without_none(options)})
        return self._stream(lambda stubs: stubs.logs.Now, request, field="sessions")

    def why(
        self, path: requests.Path | edits.GivenFile, **options: Unpack[WhyOptions]
    ) -> AsyncResults[edits.AuthoredLine, edits.WhySummary]:
        request = requests.about(edits.WhyRequest, options, "file", path)
        return self._stream(lambda stubs: stubs.logs.Why, request, field="lines")

    def why_commit(
        self, rev: str | edits.GivenCommit, **options: Unpack[WhyCommitOptions]
    ) -> AsyncResults[edits.Contributor, edits.CommitSummary]:
        request = requests.about(edits.WhyCommitRequest, options, "rev", rev)
        return self._stream(lambda stubs: stubs.logs.WhyCommit, request, field="sessions")

    def recover(
        self, path: requests.Path | edits.GivenFile, **options: Unpack[RecoverOptions]
    ) -> AsyncResults[str, edits.Recovery]:
        request = requests.about(edits.RecoverRequest, options, "file", path)
        return self._stream(lambda stubs: stubs.logs.Recover, request, field="chunks")

    def plan_resume(self, session: str, **options: Unpack[Filters]) -> AsyncResults[None, resume.ResumePlan]:
        request = build(resume.PlanResumeRequest, options, session=session)
        return self._stream(lambda stubs: stubs.logs.PlanResume, request, field=None)

    async def rebuild_log(self, session: str, **options: Unpack[Filters]) -> resume.RebuiltLog:
        request = build(resume.RebuildLogRequest, options, session=session)
        found = self._stream(lambda stubs: stubs.logs.RebuildLog, request, field=None)
        rebuilt: resume.RebuiltLog = await found.finish()
        return rebuilt

    def handoff(self, session: str, **options: Unpack[Filters]) -> AsyncResults[None, resume.Handoff]:
        request = build(resume.GetHandoffRequest, options, session=session)
        return self._stream(lambda stubs: stubs.logs.GetHandoff, request, field=None)

    async def recall(self, prompt: str | None = None, **options: Unpack[RecallOptions]) -> RecallResponse:
        return await self._connection.call(lambda stubs: stubs.logs.Recall, requests.recall(prompt, options))

    def diagnose(self, **options: Unpack[DiagnoseOptions]) -> AsyncResults[logs.Check, logs.Diagnosis]:
        request = build(logs.DiagnoseRequest, options)
        return self._stream(lambda stubs: stubs.logs.Diagnose, request, field="checks")

    def watch(self, query: str = "", *, timeout: float | None = None, **options: Unpack[WatchOptions]) -> AsyncWatch:
        """Follow changes to records, for ever or for `timeout` seconds. It begins on entering `async with`."""
        request = build(logs.WatchRequest, options, query=query)
        start = partial(self._connection.start, lambda stubs: stubs.logs.Watch)
        return AsyncWatch(start, request, timeout, self._on_progress, self._connection.peer)

    def wait(
        self, *, timeout: float | None = None, **options: Unpack[WaitOptions]
    ) -> AsyncResults[states.AwaitedSession, states.WaitSummary]:
        return self._stream(lambda stubs: stubs.logs.WaitForSessions, requests.wait(timeout, options), field="sessions")

    def install_models(self, source: requests.Path | None = None) -> AsyncResults[models.ModelStep, models.ModelStatus]:
        return self._stream(lambda stubs: stubs.logs.InstallModels, requests.install_models(source), field="steps")

    def build_vectors(self, **options: Unpack[Filters]) -> AsyncResults[models.ModelStep, models.ModelStatus]:
        request = build(models.BuildVectorsRequest, options)
        return self._stream(lambda stubs: stubs.logs.BuildVectors, request, field="steps")

    async def model_status(self) -> models.ModelStatus:
        request = models.GetModelStatusRequest(caller=requests.caller())
        response = await self._connection.call(lambda stubs: stubs.logs.GetModelStatus, request)
        return response.status

    async def remove_models(self) -> models.ModelStatus:
        request = models.RemoveModelsRequest(caller=requests.caller())
        response = await self._connection.call(lambda stubs: stubs.logs.RemoveModels, request)
        return response.status

    def join_hub(self, address: str, **options: Unpack[JoinOptions]) -> AsyncResults[Session, joining.HubStatus]:
        return self._stream(lambda stubs: stubs.logs.JoinHub, hub_requests.join(address, options), field="sessions")

    def push_to_hub(self) -> AsyncResults[joining.PushStep, joining.HubStatus]:
        return self._stream(lambda stubs: stubs.logs.PushToHub, joining.PushToHubRequest(), field="steps")

    async def hub_status(self) -> joining.HubStatus:
        response = await self._connection.call(lambda stubs: stubs.logs.GetHubStatus, joining.GetHubStatusRequest())
        return response.status

    async def leave_hub(self, *, erase: bool = False) -> joining.LeaveHubResponse:
        return await self._connection.call(lambda stubs: stubs.logs.LeaveHub, joining.LeaveHubRequest(erase=erase))

    async def shutdown(self) -> logs.ShutdownResponse:
        return await self._connection.call(lambda stubs: stubs.logs.Shutdown, logs.ShutdownRequest())

    def _stream(self, rpc: "StreamRpc[Request, Any]", request: Request, field: str | None) -> AsyncResults[Any, Any]:
        return AsyncResults(self._connection.responses(rpc, request), field, self._on_progress)
