"""The calls of LogService that work from agents' edits: Why, WhyCommit and Recover."""

import asyncio
import os
import posixpath
import re
from collections.abc import Iterable

from backtrail.v1 import edits_pb2 as pb
from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.query.edits.citing import Citation, cite
from backtrail_service.query.edits.commits import sessions_of_commit
from backtrail_service.query.edits.history import Historian
from backtrail_service.query.edits.recover import Doubt, recover
from backtrail_service.query.edits.why import LineQuestion, authors_of_lines
from backtrail_service.redaction.fields import one_line
from backtrail_service.redaction.masking import Masker, replaced
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.sources.git import MOST_COMMIT_FILES, Commit, CommitFile
from backtrail_service.sources.spellings import posix_spelling
from backtrail_service.sources.workspace import Workspace, checked_text, read_text, workspace_at
from backtrail_service.views import Views

_CHUNK_CHARACTERS = 1 << 18
_LISTED_DOUBTS = 200
_SHORT_TEXT = 400


class EditCalls:
    """Each call first gets its file or commit, from the request or from the disk, and then asks about that."""

    _views: Views

    @reports_errors
    async def Why(self, request: pb.WhyRequest, context: Context) -> None:
        path, workspace = await asyncio.to_thread(locate_file, request)
        if request.HasField("given"):
            text = checked_text(request.given.content, path)
        else:
            text = await asyncio.to_thread(read_text, path)
        stream = Stream(context, pb.WhyResponse)
        view = await stream.open(self._views, request)
        question = LineQuestion(
            path, text, first=request.first_line, last=request.last_line, outside_secrets=request.outside_secrets
        )
        found = await authors_of_lines(Historian(view, workspace, request.outside_secrets), question)
        lines = (
            pb.AuthoredLine(
                line=each.number, text=each.text, origin=_origin(each.citation), uncertain=each.is_uncertain
            )
            for each in found.lines
        )
        await stream.send_all("lines", lines)
        notes = _shown_all(found.notes, view.masker)
        await stream.close(
            summary=pb.WhySummary(path=_shown(path, view.masker), total_lines=found.total_lines, notes=notes)
        )

    @reports_errors
    async def WhyCommit(self, request: pb.WhyCommitRequest, context: Context) -> None:
        commit, workspace = await asyncio.to_thread(commit_of, request)
        stream = Stream(context, pb.WhyCommitResponse)
        view = await stream.open(self._views, request)
        if request.outside_secrets:
            commit = await asyncio.to_thread(without_secrets, commit, view.masker_of_given)
        found = await sessions_of_commit(Historian(view, workspace, request.outside_secrets), commit)
        sessions = (
            pb.Contributor(
                origin=_origin(each.citation),
                committed=each.committed,
                evidence=each.evidence,
                files=_shown_all(each.files, view.masker),
                lines=each.lines,
            )
            for each in found.sessions
        )
        await stream.send_all("sessions", sessions)
        summary = pb.CommitSummary(
            hash=commit.hash,
            subject=one_line(view.masker_of_given.mask(commit.subject), _SHORT_TEXT),
            authored=convert.timestamp(commit.authored),
            notes=_shown_all(found.notes, view.masker),
        )
        await stream.close(summary=summary)

    @reports_errors
    async def Recover(self, request: pb.RecoverRequest, context: Context) -> None:
        path, workspace = await asyncio.to_thread(locate_file, request)
        on_disk = await asyncio.to_thread(text_to_build_on, request, path)
        stream = Stream(context, pb.RecoverResponse)
        view = await stream.open(self._views, request)
        historian = Historian(view, workspace)
        found = await recover(
            historian, path, convert.to_instant(request.at) if request.HasField("at") else None, on_disk
        )

        content = found.text.encode()
        secrets = await asyncio.to_thread(view.masker.spans, content)
        text = replaced(content, secrets).decode(errors="replace")
        for start in range(0, len(text), _CHUNK_CHARACTERS):
            await stream.send(chunks=[text[start : start + _CHUNK_CHARACTERS]])
        last_edits = await cite(historian, [change.call for change in found.applied[-1:]])
        summary = pb.Recovery(
            path=_shown(path, view.masker),
            base=found.base,
            base_name=found.base_name,
            edits=len(found.applied),
            last_edit=_origin(next(iter(last_edits.values()), None)),
            masked=len(secrets),
            doubts=[_doubt(each, view.masker) for each in found.doubts[:_LISTED_DOUBTS]],
            doubt_count=len(found.doubts),
        )
        await stream.close(summary=summary)


def locate_file(request: pb.WhyRequest | pb.RecoverRequest) -> tuple[str, Workspace]:
    """Return the absolute path of a request's file, and its workspace."""
    if request.HasField("given") and request.given.name:
        workspace = _given_workspace(request.given.checkout)
        return posixpath.normpath(posixpath.join(workspace.top, request.given.name)), workspace
    if not request.file:
        raise InvalidArgumentError("name a file", "BAD_PATH")
    caller = convert.to_caller(request.scope.caller)
    path = caller.absolute(request.file)
    if os.path.isdir(path):
        raise InvalidArgumentError(f"{path} is a folder; name a file", "BAD_PATH")
    return path, workspace_at(path, caller)


def _given_workspace(checkout: pb.GivenCheckout) -> Workspace:
    top = posix_spelling(checkout.top)
    if not posixpath.isabs(top):
        raise InvalidArgumentError("a checkout's top must be an absolute path", "BAD_PATH")
    return Workspace(posixpath.normpath(top), checkout.project_id)


def text_to_build_on(request: pb.RecoverRequest, path: str) -> str | None:
    if request.HasField("given"):
        is_usable = request.given.HasField("content") and not request.outside_secrets
        return checked_text(request.given.content, path) if is_usable else None
    try:
        return read_text(path)
    except (NotFoundError, InvalidArgumentError):  # a file that is lost or ruined is the usual case
        return None


def commit_of(request: pb.WhyCommitRequest) -> tuple[Commit, Workspace]:
    if request.HasField("given"):
        return _given_commit(request.given), _given_workspace(request.given.checkout)
    if not request.rev:
        raise InvalidArgumentError("name a commit, such as HEAD", "BAD_REV")
    caller = convert.to_caller(request.scope.caller)
    folder = caller.absolute(request.scope.project or ".")
    workspace = workspace_at(folder, caller)
    if workspace.repository is None:
        raise InvalidArgumentError(f"{folder} is in no git repository; name one with --project", "BAD_PATH")
    return workspace.repository.commit(request.rev), workspace


def _given_commit(given: pb.GivenCommit) -> Commit:
    if not re.fullmatch("[0-9a-f]{7,64}", given.hash):
        raise InvalidArgumentError("a commit's hash is 7 to 64 hexadecimal digits", "BAD_REV")
    kept = given.changes[:MOST_COMMIT_FILES]
    return Commit(
        hash=given.hash,
        subject=given.subject,
        authored=convert.to_instant(given.authored),
        committed=convert.to_instant(given.committed if given.HasField("committed") else given.authored),
        parent_committed=convert.to_instant(given.parent_committed),
        files=[CommitFile(each.name, each.before, each.after) for each in kept],
        files_left_out=len(given.changes) - len(kept) + given.files_left_out,
    )


def without_secrets(commit: Commit, masker: Masker) -> Commit:
    files = [CommitFile(each.name, masker.mask(each.before), masker.mask(each.after)) for each in commit.files]
    return commit._replace(subject=masker.mask(commit.subject), files=files)


def _origin(citation: Citation | None) -> pb.Origin | None:
    if citation is None:
        return None
    session = citation.session
    origin = pb.Origin(
        session=session.name,
        native_id=session.native_id,
        agent=session.agent,
        title=session.title,
        pointer=citation.pointer,
        time=citation.time,
        machine=citation.machine,
    )
    if citation.asked:
        origin.asked = citation.asked.text
        origin.asked_pointer = str(citation.asked.pointer)
    return origin


def _doubt(doubt: Doubt, masker: Masker) -> pb.Doubt:
    message = pb.Doubt(kind=doubt.kind, message=_shown(doubt.message, masker))
    if doubt.call:
        message.pointer = str(doubt.call.pointer)
        message.command = one_line(masker.mask(doubt.call.command), _SHORT_TEXT)
    return message


def _shown(text: str, masker: Masker) -> str:
    return masker.mask(convert.shown(text))


def _shown_all(texts: Iterable[str], masker: Masker) -> list[str]:
    return [_shown(text, masker) for text in texts]
