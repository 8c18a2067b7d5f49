"""What a machine tells a hub of its sources, which is also how the hub knows that it is there."""

from collections import defaultdict

from backtrail_service.deltas import SourceReport
from backtrail_service.local.views import LocalView, LocalViews
from backtrail_service.pushing.plan import Plan, described, is_sent
from backtrail_service.records import Problem
from backtrail_service.store.schema import Connection
from backtrail_service.store.write.packing import storable

_MOST_PROBLEMS = 50
"""Of each source."""


async def source_reports(views: LocalViews, view: LocalView, plan: Plan) -> list[SourceReport]:
    if plan.projects:  # the paths of other sources and logs would name other projects
        return []
    problems = defaultdict(list)
    for skipped in (await view.full_coverage()).skipped:
        problem = skipped.problem
        if not plan.exclusions.hides_file(problem.path):
            reason = plan.masker.mask(storable(problem.reason, None))
            problems[skipped.source].append(Problem(storable(problem.path, None), storable(reason)))
    store = views.indexer.store
    bad_lines = await store.read(_bad_lines)
    files = {(each.source.path, each.source.read_key): each.log_count for each in views.indexer.tracked}
    return [
        SourceReport(
            source=described(source),
            files=files.get((source.path, source.read_key), 0),
            bad_lines=bad_lines.get(store.number_of(source), 0),
            problems=tuple(problems.pop(source.name, ())[:_MOST_PROBLEMS]),
        )
        for source in view.coverage.sources
        if is_sent(source)
    ]


def _bad_lines(db: Connection) -> dict[int, int]:
    query = """SELECT source, sum(invalid) FROM files INDEXED BY files_with_faults
               WHERE invalid > 0 OR problem != '' GROUP BY source"""
    return dict(db.execute(query))
