"""The blocking client."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from backtrail import hub_requests, requests, wiring_requests
from backtrail.connection import Connection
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
from backtrail.results import OnProgress, Results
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
from backtrail.wiring_requests import InstallOptions, UninstallOptions

if TYPE_CHECKING:
    from backtrail.connection import StreamRpc
    from backtrail.memory import Memories
    from backtrail.watching import Watch


@documented()
class Client:
    """Calls the daemon at `address` or BACKTRAIL_ADDRESS, or else the local one, which it starts if none runs.

    With `hub`, it asks the hub that this machine has joined, or the one at `address`. A hub has no `memory`.
    Local calls see this process's working directory and discovery variables. All raise BacktrailError.
    `timeout` is each call's deadline in seconds. `on_progress` hears of logs being indexed.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        hub: bool = False,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **credentials: Unpack[Credentials],
    ) -> None:
        """Make a client. The options are for a TCP address, and each has a variable, such as BACKTRAIL_TOKEN."""
        self._connection = Connection(Endpoint(address, credentials, hub), timeout)
        self._on_progress = on_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def memory(self) -> "Memories":
        """Long-term memory."""
        from backtrail.memory import Memories

        return Memories(self._connection)

    def locate(self) -> logs.LocateResponse:
        """Return the sources that were found, and where the daemon looked."""
        return self._connection.call(lambda stubs: stubs.logs.Locate, requests.locate())

    def install(self, agents: requests.Names = (), **options: Unpack[InstallOptions]) -> wiring.InstallResponse:
        """Add the MCP server, a skill and hooks to these agents' settings, or to those of all that are found."""
        return self._connection.call(lambda stubs: stubs.logs.Install, wiring_requests.install(agents, options))

    def uninstall(self, agents: requests.Names = (), **options: Unpack[UninstallOptions]) -> wiring.UninstallResponse:
        """Take out what `install` added, for these agents or for all."""
        return self._connection.call(lambda stubs: stubs.logs.Uninstall, wiring_requests.uninstall(agents, options))

    def sessions(self, **options: Unpack[ListOptions]) -> Results[Session, logs.SessionTotals]:
        """List sessions, newest first."""
        request = build(logs.ListSessionsRequest, options)
        return self._stream(lambda stubs: stubs.logs.ListSessions, request, field="sessions")

    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results[logs.Match, logs.SearchSummary]:
        """Find text: one match a message, newest first. It stops at 50 unless `limit` says otherwise."""
        request = build(logs.SearchRequest, options, query=query)
        return self._stream(lambda stubs: stubs.logs.Search, request, field="matches")

    def read_session(self, session: str, **options: Unpack[ReadOptions]) -> Results[Record, Session]:
        """Read the records of one session, in order."""
        request = build(logs.ReadSessionRequest, options, session=session)
        return self._stream(lambda stubs: stubs.logs.ReadSession, request, field="records")

    def transcript(
        self, session: str = "", **options: Unpack[TranscriptOptions]
    ) -> Results[TranscriptEntry, TranscriptPage]:
        """Read one page of a session, with its commands, its edits and the cost of its turns."""
        request = requests.transcript(session, options)
        return self._stream(lambda stubs: stubs.logs.ReadTranscript, request, field="entries")

    def records(self, **options: Unpack[ReadOptions]) -> Results[Record, None]:
        """Read every record in scope, once."""
        request = build(logs.StreamRecordsRequest, options)
        return self._stream(lambda stubs: stubs.logs.StreamRecords, request, field="records")

    def stats(self, **options: Unpack[StatsOptions]) -> Results[None, logs.Stats]:
        """Count sessions, messages, tokens and cost. `stats().finish()` returns the counts."""
        request = build(logs.GetStatsRequest, options)
        return self._stream(lambda stubs: stubs.logs.GetStats, request, field=None)

    def tools(self, **options: Unpack[Filters]) -> Results[logs.ToolCount, None]:
        """Count the calls of each tool, the most called first."""
        request = build(logs.ListToolsRequest, options)
        return self._stream(lambda stubs: stubs.logs.ListTools, request, field="tools")

    def commands(self, text: str = "", **options: Unpack[CommandOptions]) -> Results[CommandRun, CommandsSummary]:
        """List the shell commands that hold a text, newest first, with how they ended and what fixed a failure."""
        request = build(ListCommandsRequest, options, text=text)
        return self._stream(lambda stubs: stubs.logs.ListCommands, request, field="commands")

    def secrets(self, **options: Unpack[SecretsOptions]) -> Results[Secret, SecretTotals]:
        """List the credentials that the logs hold, the surest kinds first. None is ever shown."""
        request = build(ListSecretsRequest, options)
        return self._stream(lambda stubs: stubs.logs.ListSecrets, request, field="secrets")

    def purge(self, **options: Unpack[PurgeOptions]) -> list[Session]:
        """Erase sessions from the store for good, and return them."""
        request = build(logs.PurgeRequest, options)
        return list(self._stream(lambda stubs: stubs.logs.Purge, request, field="sessions"))

    def backup(self, path: requests.Path, *, overwrite: bool = False) -> Results[None, backups.Backup]:
        """Write the sessions and memories to one file, which is not masked. Call `finish()`.

        An earlier backup there is replaced, and any other file only with `overwrite`.
        """
        return self._stream(lambda stubs: stubs.logs.WriteBackup, requests.backup(path, overwrite), field=None)

    def restore(self, path: requests.Path) -> Results[None, backups.Restoration]:
        """Merge a backup into the store. `restore(path).finish()` tells what became of its contents."""
        return self._stream(lambda stubs: stubs.logs.RestoreBackup, requests.restore(path), field=None)

    def import_chats(self, path: requests.Path) -> Results[None, imports.ChatImport]:
        """Add what is new in an export of ChatGPT or Claude.ai to the store. Call `finish()`."""
        return self._stream(lambda stubs: stubs.logs.ImportChats, requests.import_chats(path), field=None)

    def open(self, pointer: str, **options: Unpack[OpenOptions]) -> Results[Record, logs.Citation]:
        """Read the record that a pointer cites. `summary.status` says whether it still holds."""
        request = build(logs.OpenRequest, options, pointer=pointer)
        return self._stream(lambda stubs: stubs.logs.Open, request, field="records")

    def timeline(self, **options: Unpack[ListOptions]) -> Results[logs.TimelineEntry, logs.SessionTotals]:
        """List what was asked and done, session by session, the earliest first."""
        request = build(logs.TimelineRequest, options)
        return self._stream(lambda stubs: stubs.logs.Timeline, request, field="entries")

    def now(self, **options: Unpack[ListOptions]) -> Results[logs.ActiveSession, logs.Present]:
        """List recently active sessions. `summary.cursor` lets a later watch begin at this moment.

        Unlike the other calls, it is `fresh` unless told otherwise.
        """
        request = build(logs.NowRequest, {"fresh": True, **requests.without_none(options)})
        return self._stream(lambda stubs: stubs.logs.Now, request, field="sessions")

    def why(
        self, path: requests.Path | edits.GivenFile, **options: Unpack[WhyOptions]
    ) -> Results[edits.AuthoredLine, edits.WhySummary]:
        """Tell which edit and prompt wrote each line of a file. Give a `GivenFile` if the daemon cannot read it."""
        request = requests.about(edits.WhyRequest, options, "file", path)
        return self._stream(lambda stubs: stubs.logs.Why, request, field="lines")

    def why_commit(
        self, rev: str | edits.GivenCommit, **options: Unpack[WhyCommitOptions]
    ) -> Results[edits.Contributor, edits.CommitSummary]:
        """List the sessions that made a commit of the repository here, or wrote what it holds."""
        request = requests.about(edits.WhyCommitRequest, options, "rev", rev)
        return self._stream(lambda stubs: stubs.logs.WhyCommit, request, field="sessions")

    def recover(
        self, path: requests.Path | edits.GivenFile, **options: Unpack[RecoverOptions]
    ) -> Results[str, edits.Recovery]:
        """Replay a file's writes and edits, and yield its text in pieces. `summary.base` is empty if there is none."""
        request = requests.about(edits.RecoverRequest, options, "file", path)
        return self._stream(lambda stubs: stubs.logs.Recover, request, field="chunks")

    def plan_resume(self, session: str, **options: Unpack[Filters]) -> Results[None, resume.ResumePlan]:
        """Find the command that resumes a session in its own agent. `plan_resume(id).finish()` returns it."""
        request = build(resume.PlanResumeRequest, options, session=session)
        return self._stream(lambda stubs: stubs.logs.PlanResume, request, field=None)

    def rebuild_log(self, session: str, **options: Unpack[Filters]) -> resume.RebuiltLog:
        """Write the deleted log of a Claude Code or Codex session anew, so that it can be resumed."""
        request = build(resume.RebuildLogRequest, options, session=session)
        found = self._stream(lambda stubs: stubs.logs.RebuildLog, request, field=None)
        rebuilt: resume.RebuiltLog = found.finish()
        return rebuilt

    def handoff(self, session: str, **options: Unpack[Filters]) -> Results[None, resume.Handoff]:
        """Sum a session up for the agent that takes over. `handoff(id).finish().text` is the digest."""
        request = build(resume.GetHandoffRequest, options, session=session)
        return self._stream(lambda stubs: stubs.logs.GetHandoff, request, field=None)

    def recall(self, prompt: str | None = None, **options: Unpack[RecallOptions]) -> RecallResponse:
        """Return what a hook tells an agent about this project: on a prompt, or without one at a session's start."""
        return self._connection.call(lambda stubs: stubs.logs.Recall, requests.recall(prompt, options))

    def diagnose(self, **options: Unpack[DiagnoseOptions]) -> Results[logs.Check, logs.Diagnosis]:
        """Check the sources, the watcher and the store."""
        request = build(logs.DiagnoseRequest, options)
        return self._stream(lambda stubs: stubs.logs.Diagnose, request, field="checks")

    def watch(self, query: str = "", *, timeout: float | None = None, **options: Unpack[WatchOptions]) -> "Watch":
        """Follow changes to records, for ever or for `timeout` seconds. It has all that is written after it returns."""
        from backtrail.watching import Watch

        request = build(logs.WatchRequest, options, query=query)
        start = partial(self._connection.start, lambda stubs: stubs.logs.Watch)
        return Watch(start, request, timeout, self._on_progress, self._connection.peer).begin()

    def wait(
        self, *, timeout: float | None = None, **options: Unpack[WaitOptions]
    ) -> Results[states.AwaitedSession, states.WaitSummary]:
        """Wait until each of `sessions` has stopped working, for ever or for `timeout` seconds, and list them.

        `summary.all_stopped` is false if the time ran out.
        """
        return self._stream(lambda stubs: stubs.logs.WaitForSessions, requests.wait(timeout, options), field="sessions")

    def install_models(self, source: requests.Path | None = None) -> Results[models.ModelStep, models.ModelStatus]:
        """Download the models of search by meaning, or take them from a folder. Iterate, or call `finish()`."""
        return self._stream(lambda stubs: stubs.logs.InstallModels, requests.install_models(source), field="steps")

    def build_vectors(self, **options: Unpack[Filters]) -> Results[models.ModelStep, models.ModelStatus]:
        """Read the logs in scope, and wait until the vectors are complete. Iterate, or call `finish()`."""
        request = build(models.BuildVectorsRequest, options)
        return self._stream(lambda stubs: stubs.logs.BuildVectors, request, field="steps")

    def model_status(self) -> models.ModelStatus:
        """Tell whether the models can be used, and how far the vectors are."""
        request = models.GetModelStatusRequest(caller=requests.caller())
        return self._connection.call(lambda stubs: stubs.logs.GetModelStatus, request).status

    def remove_models(self) -> models.ModelStatus:
        """Delete the models and the vectors."""
        request = models.RemoveModelsRequest(caller=requests.caller())
        return self._connection.call(lambda stubs: stubs.logs.RemoveModels, request).status

    def join_hub(self, address: str, **options: Unpack[JoinOptions]) -> Results[Session, joining.HubStatus]:
        """Join a hub, to which the daemon then pushes masked sessions. Call `finish()`, or iterate over a dry run."""
        return self._stream(lambda stubs: stubs.logs.JoinHub, hub_requests.join(address, options), field="sessions")

    def push_to_hub(self) -> Results[joining.PushStep, joining.HubStatus]:
        """Read what is new in the logs, and wait until the hub has it. Iterate, or call `finish()`."""
        return self._stream(lambda stubs: stubs.logs.PushToHub, joining.PushToHubRequest(), field="steps")

    def hub_status(self) -> joining.HubStatus:
        """Tell how this machine stands with its hub."""
        response = self._connection.call(lambda stubs: stubs.logs.GetHubStatus, joining.GetHubStatusRequest())
        return response.status

    def leave_hub(self, *, erase: bool = False) -> joining.LeaveHubResponse:
        """Stop pushing. This machine's sessions stay on the hub, unless `erase` takes them back."""
        return self._connection.call(lambda stubs: stubs.logs.LeaveHub, joining.LeaveHubRequest(erase=erase))

    def shutdown(self) -> logs.ShutdownResponse:
        """Tell the daemon to stop, without waiting for its end. The next local call starts another."""
        return self._connection.call(lambda stubs: stubs.logs.Shutdown, logs.ShutdownRequest())

    def _stream(self, rpc: "StreamRpc[Request, Any]", request: Request, field: str | None) -> Results[Any, Any]:
        return Results(self._connection.responses(rpc, request), field, self._on_progress)
