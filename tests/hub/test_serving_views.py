"""A hub's coverage at a size, and an age, that a test cannot wait for."""

import time

from backtrail_service.deltas import PushedSource, SessionDelta, SessionHead, SourceReport
from backtrail_service.hub.engine import Contact, Grant
from backtrail_service.hub.hub import running_hub
from backtrail_service.rpc import convert
from backtrail_service.sources.caller import Caller
from backtrail_service.views import Scope
from tests.conftest import clean_environment

SOURCE = PushedSource("claude", "session", "jsonl", "/logs", "claude")
HOUR_MS = 3_600_000


async def test_coverage_stays_small_and_names_the_machines_that_went_quiet_last(tmp_path):
    now = round(time.time() * 1000)
    with clean_environment(tmp_path, tmp_path):
        async with running_hub(tmp_path, push_bytes_per_s=1e6) as hub:
            inbox = hub.engine.inbox
            for hours in range(30):
                await hub.keyring.add(f"m{hours}", reads_all=False)
                await inbox.note_contact(f"m{hours}", Contact(now - hours * HOUR_MS, (SourceReport(SOURCE, 1, 0),)))
            await hub.keyring.revoke("m1")
            heads = [
                SessionHead(source=SOURCE._replace(path=f"/{n}"), identity=n, name="s", native_id="s", agent="claude")
                for n in range(1, 251)
            ]
            await inbox.apply(
                "m0", [SessionDelta(key=head.source.path, base=0, revision=1, head=head) for head in heads]
            )
            view = await hub.views_for(Grant("m0", True, 0)).open(Scope(Caller("/", ())))
            coverage = convert.coverage(await view.full_coverage())
    assert len(view.filter.sources) == 280
    assert len(coverage.sources) == 200
    assert coverage.source_count == 280
    assert coverage.quiet_count == 28
    assert [each.machine for each in coverage.quiet] == [f"m{hours}" for hours in range(2, 22)]
    assert coverage.quiet[0].since.ToMilliseconds() == now - 2 * HOUR_MS
