"""Turning the paths in a request into descriptions that a hub can use."""

from typing import Any

from backtrail.v1.checkouts_pb2 import DescribeCheckoutRequest, DescribeCheckoutResponse
from backtrail.v1.common_pb2 import Scope
from backtrail.v1.edits_pb2 import RecoverRequest, WhyCommitRequest, WhyRequest


def question_for(request: Any) -> DescribeCheckoutRequest | None:
    """Return what the local daemon must describe, or None if nothing is left to."""
    scope = getattr(request, "scope", None)
    if not isinstance(scope, Scope):
        return None
    question = DescribeCheckoutRequest()
    if not scope.HasField("project_place"):
        question.project = scope.project
    if not scope.HasField("file_place"):
        question.file = scope.file
    if isinstance(request, WhyRequest) and request.HasField("file"):
        question.why_file = request.file
    elif isinstance(request, RecoverRequest) and request.HasField("file"):
        question.recover_file = request.file
    elif isinstance(request, WhyCommitRequest) and request.HasField("rev"):
        question.rev = request.rev
    if not question.ByteSize():
        return None
    question.caller.CopyFrom(scope.caller)
    return question


def fill_in(request: Any, described: DescribeCheckoutResponse) -> None:
    if described.HasField("project_place"):
        request.scope.project_place.CopyFrom(described.project_place)
    if described.HasField("file_place"):
        request.scope.file_place.CopyFrom(described.file_place)
    if described.HasField("given_file"):
        request.given.CopyFrom(described.given_file)
    if described.HasField("given_commit"):
        request.given.CopyFrom(described.given_commit)
