"""The calls by which a machine joins a hub, pushes to it and leaves it."""

from backtrail.membership import Membership
from backtrail.requests import DISCOVERY_VARIABLE
from backtrail.v1 import joining_pb2 as pb
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.pushing.pusher import Standing
from backtrail_service.pushing.service import PushService, Status
from backtrail_service.rpc import convert
from backtrail_service.rpc.hub_link import check_address
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream


class JoiningServicer:
    _pushing: PushService

    @reports_errors
    async def JoinHub(self, request: pb.JoinHubRequest, context: Context) -> None:
        stream = Stream(context, pb.JoinHubResponse)
        asked = _to_membership(request)
        if not request.dry_run:
            await self._pushing.join(asked, stream.report)
            await stream.send(summary=_status_message(self._pushing.status))
            return
        membership, stream.view, sessions = await self._pushing.preview(asked, stream.report)
        await stream.send_all("sessions", (convert.session(each, stream.view.sources) for each in sessions))
        standing = Standing("not_joined", sessions=len(sessions), pending=len(sessions))
        await stream.close(summary=_status_message(Status(membership, standing)))

    @reports_errors
    async def PushToHub(self, request: pb.PushToHubRequest, context: Context) -> None:
        stream = Stream(context, pb.PushToHubResponse)

        async def report(standing: Standing) -> None:
            await stream.send(steps=[pb.PushStep(sessions=standing.sessions, pending=standing.pending)])

        await self._pushing.push(stream.report, report)
        await stream.send(summary=_status_message(self._pushing.status))

    @reports_errors
    async def GetHubStatus(self, request: pb.GetHubStatusRequest, context: Context) -> pb.GetHubStatusResponse:
        return pb.GetHubStatusResponse(status=_status_message(self._pushing.status))

    @reports_errors
    async def LeaveHub(self, request: pb.LeaveHubRequest, context: Context) -> pb.LeaveHubResponse:
        membership, sessions = await self._pushing.leave(request.erase)
        response = pb.LeaveHubResponse(erased=request.erase, sessions=sessions)
        if membership:
            response.address = membership.address
            response.machine = membership.machine
        return response


def _to_membership(request: pb.JoinHubRequest) -> Membership:
    check_address(request.address)
    token = request.token.strip()
    if not request.dry_run and not (token and token.isascii() and token.isprintable()):
        raise InvalidArgumentError(
            "joining needs a token, which is one line of ASCII: `backtrail hub token add` makes it"
        )
    caller = convert.to_caller(request.caller)
    # Without variables of its own a caller has all of the daemon's, and those are not to be written down.
    variables = tuple(pair for pair in caller.variables if DISCOVERY_VARIABLE.fullmatch(pair[0]))
    return Membership(
        address=request.address,
        token=token,
        ca=request.ca and caller.absolute(request.ca),
        cert=request.cert and caller.absolute(request.cert),
        key=request.key and caller.absolute(request.key),
        projects=tuple(request.limits.projects),
        agents=tuple(request.limits.agents),
        parts=tuple(request.limits.parts),
        cwd=caller.cwd,
        variables=variables,
    )


def _status_message(status: Status) -> pb.HubStatus:
    membership, standing = status
    message = pb.HubStatus(
        state=standing.state,
        sessions=standing.sessions,
        pending=standing.pending,
        last_push=convert.timestamp(round(standing.last_push * 1000)),
        problem=convert.shown(standing.problem),
    )
    if membership:
        message.address = membership.address
        message.machine = membership.machine
        message.limits.projects.extend(map(convert.shown, membership.projects))
        message.limits.agents.extend(membership.agents)
        message.limits.parts.extend(membership.parts)
    return message
