"""The call that lists leaked credentials."""

from backtrail.v1 import secrets_pb2 as pb
from backtrail_service.query.secrets import Leak, Sighting, find_secrets
from backtrail_service.redaction.credentials import confidence_of
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.views import Views


class SecretsServicer:
    _views: Views

    @reports_errors
    async def ListSecrets(self, request: pb.ListSecretsRequest, context: Context) -> None:
        stream = Stream(context, pb.ListSecretsResponse)
        report = await find_secrets(await stream.open(self._views, request), stream.report)
        await stream.send_all("secrets", map(_secret, report.leaks[: request.limit or None]))
        kinds = [pb.SecretKind(**each._asdict(), confidence=confidence_of(each.kind)) for each in report.kinds]
        await stream.close(summary=pb.SecretTotals(kinds=kinds, records=report.records))


def _secret(leak: Leak) -> pb.Secret:
    return pb.Secret(
        kind=leak.kind,
        confidence=confidence_of(leak.kind),
        count=leak.count,
        first=_sighting(leak.first),
        last=_sighting(leak.last),
        sessions=leak.sessions,
        session_count=leak.session_count,
    )


def _sighting(sighting: Sighting) -> pb.Sighting:
    return pb.Sighting(
        time=sighting.time.written,
        session=sighting.pointer.session,
        pointer=str(sighting.pointer),
        agent=sighting.agent,
        part=sighting.part,
    )
