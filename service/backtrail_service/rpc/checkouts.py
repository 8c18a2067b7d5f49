"""CheckoutService: what a hub must be told of this machine's disk. It leaves the machine, so all of it is masked."""

import asyncio
import os

from backtrail.v1 import checkouts_pb2 as pb
from backtrail.v1 import edits_pb2 as edits
from backtrail.v1.common_pb2 import GivenPlace, Scope
from backtrail_service.query.edits.why import masked_line_for_line
from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.rpc import convert
from backtrail_service.rpc.edits import commit_of, locate_file, text_to_build_on, without_secrets
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.sources.areas import shared_area
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import load_config
from backtrail_service.sources.real_paths import real_path
from backtrail_service.sources.spellings import native_spelling
from backtrail_service.sources.workspace import Workspace, read_text

_LARGEST_COMMIT = 3 << 20
"""A response must fit in 4 MiB."""


class CheckoutServicer:
    @reports_errors
    async def DescribeCheckout(
        self, request: pb.DescribeCheckoutRequest, context: Context
    ) -> pb.DescribeCheckoutResponse:
        return await asyncio.to_thread(_describe, request)


def _describe(request: pb.DescribeCheckoutRequest) -> pb.DescribeCheckoutResponse:
    caller = convert.to_caller(request.caller)
    secrets = masker(True, load_config(caller).mask_patterns)
    scope = Scope(caller=request.caller, project=request.project)
    subject = request.WhichOneof("subject")
    is_file = subject in ("why_file", "recover_file")
    return pb.DescribeCheckoutResponse(
        project_place=_place(request.project, caller, secrets) if request.project else None,
        file_place=_place(request.file, caller, secrets) if request.file else None,
        given_file=_file(request, scope, secrets) if is_file else None,
        given_commit=_commit(request.rev, scope, secrets) if subject == "rev" else None,
    )


def _place(path: str, caller: Caller, secrets: Masker) -> GivenPlace:
    area = shared_area(caller.absolute(native_spelling(path)))
    return GivenPlace(
        project_ids=[_shown(each, secrets) for each in sorted(area.project_ids)],
        inside=_shown(area.inside, secrets),
        paths=[_shown(each, secrets) for each in sorted(area.paths)],
    )


def _file(request: pb.DescribeCheckoutRequest, scope: Scope, secrets: Masker) -> edits.GivenFile:
    asked = edits.RecoverRequest(scope=scope, file=request.why_file or request.recover_file)
    path, workspace = locate_file(asked)
    text = read_text(path) if request.why_file else text_to_build_on(asked, path)
    if workspace.top:
        path = real_path(path)  # as the top is
    else:
        workspace = Workspace(top=os.path.dirname(path))
    return edits.GivenFile(
        checkout=_checkout(workspace, secrets),
        name=_shown(os.path.relpath(path, workspace.top).replace(os.sep, "/"), secrets),
        content=None if text is None else masked_line_for_line(text, secrets).encode(),
    )


def _commit(rev: str, scope: Scope, secrets: Masker) -> edits.GivenCommit:
    commit, workspace = commit_of(edits.WhyCommitRequest(scope=scope, rev=rev))
    commit = without_secrets(commit, secrets)
    given = edits.GivenCommit(
        checkout=_checkout(workspace, secrets),
        hash=commit.hash,
        subject=commit.subject,
        authored=convert.timestamp(commit.authored),
        committed=convert.timestamp(commit.committed),
        parent_committed=convert.timestamp(commit.parent_committed),
        files_left_out=commit.files_left_out,
    )
    room = _LARGEST_COMMIT
    for file in commit.files:
        change = edits.GivenChange(name=_shown(file.name, secrets), before=file.before, after=file.after)
        if change.ByteSize() > room:
            given.files_left_out += 1
        else:
            given.changes.append(change)
            room -= change.ByteSize()
    return given


def _checkout(workspace: Workspace, secrets: Masker) -> edits.GivenCheckout:
    return edits.GivenCheckout(top=_shown(workspace.top, secrets), project_id=_shown(workspace.project, secrets))


def _shown(text: str, secrets: Masker) -> str:
    return secrets.mask(convert.shown(text))
