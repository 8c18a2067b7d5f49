"""Between protobuf messages and domain types."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from google.protobuf.timestamp_pb2 import Timestamp

from backtrail.v1 import common_pb2 as common
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1 import models_pb2
from backtrail_service.matching.snippets import Match
from backtrail_service.query.stats import Stats
from backtrail_service.query.sums import Totals
from backtrail_service.record_pages import RecordPage
from backtrail_service.records import Record, Session, spell_pointer
from backtrail_service.results import MeaningUse
from backtrail_service.sources.areas import Area
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Source
from backtrail_service.sources.spellings import comparable
from backtrail_service.views import Coverage, Scope, Unread

Sources = Mapping[int, Source]

_LISTED_PROBLEMS = 200
_LISTED_QUIET = 20


def shown(path: str) -> str:
    """Return a path as valid text. File names need not be UTF-8, but protobuf strings must."""
    return path if path.isascii() else path.encode(errors="replace").decode()


def to_caller(caller: common.Caller) -> Caller:
    return Caller.of(caller.cwd, caller.environment)


def meaning_use(use: MeaningUse) -> models_pb2.MeaningUse:
    return models_pb2.MeaningUse(used=use.used, vector_share=use.vector_share, problem=shown(use.problem))


def to_instant(stamp: Timestamp) -> int:
    return stamp.seconds * 1000 + stamp.nanos // 1_000_000


def to_scope(scope: common.Scope, no_redact: bool = False) -> Scope:
    return Scope(
        caller=to_caller(scope.caller),
        paths=tuple(scope.paths),
        sources=tuple(scope.sources),
        agents=tuple(scope.agents),
        kinds=tuple(scope.kinds),
        formats=tuple(scope.formats),
        sessions=tuple(scope.sessions),
        project=scope.project,
        roles=tuple(scope.roles),
        parts=tuple(scope.parts),
        since=to_instant(scope.since) if scope.HasField("since") else None,
        until=to_instant(scope.until) if scope.HasField("until") else None,
        date=scope.date,
        fresh=scope.fresh,
        file=scope.file,
        tree=scope.tree,
        masked=not no_redact,
        machines=tuple(scope.machines),
        project_place=_to_area(scope.project_place) if scope.HasField("project_place") else None,
        file_place=_to_area(scope.file_place) if scope.HasField("file_place") else None,
    )


def _to_area(place: common.GivenPlace) -> Area:
    return Area(frozenset(map(comparable, place.paths)), frozenset(place.project_ids), place.inside)


def timestamp(instant: int) -> Timestamp | None:
    return Timestamp(seconds=instant // 1000, nanos=instant % 1000 * 1_000_000) if instant else None


def source(found: Source) -> common.Source:
    return common.Source(
        name=shown(found.name),
        kind=found.kind,
        format=found.format,
        path=shown(found.path),
        default_on=found.default_on,
        agent=found.agent,
        machine=found.machine,
    )


def coverage(covered: Coverage) -> common.Coverage:
    return common.Coverage(
        sources=map(source, covered.sources),
        files=covered.files,
        bad_lines=covered.bad_lines,
        cut_records=covered.cut_records,
        skipped=[
            common.Skipped(source=shown(name), path=shown(problem.path), reason=shown(problem.reason), machine=machine)
            for name, problem, machine in covered.skipped[:_LISTED_PROBLEMS]
        ],
        skipped_count=len(covered.skipped),
        warnings=map(shown, covered.warnings),
        source_count=covered.source_count,
        quiet=[
            common.QuietMachine(machine=each.machine, since=timestamp(each.since))
            for each in covered.quiet[:_LISTED_QUIET]
        ],
        quiet_count=len(covered.quiet),
        unread=_unread(covered.unread) if covered.unread else None,
    )


def _unread(unread: Unread) -> common.Unread:
    return common.Unread(files=unread.files, size=unread.size, newest=timestamp(unread.newest))


def record(found: Record, sources: Sources, new: Callable[..., common.Record] = common.Record) -> common.Record:
    origin = sources[found.source]
    instant = found.time.instant
    message = new(
        source=shown(origin.name),
        format=origin.format,
        kind=origin.kind,
        session=found.session,
        time=found.time.written,
        role=found.role,
        text=found.text,
        path=shown(found.path),
        agent=found.agent,
        line=found.line,
        pointer=str(found.pointer),
        part=found.part,
        place=found.place,
        piece=found.piece,
        inherited=found.inherited,
        echo=found.echo,
        counted=found.counted,
        ends_turn=found.ends_turn,
    )
    # Set in place, which takes a third of the time of passing them in.
    if found.meta:
        meta = message.meta
        for name, value in found.meta.items():
            meta[name] = value
    if found.outcome:
        message.status = found.outcome.status
        if found.outcome.exit_code is not None:
            message.exit_code = found.outcome.exit_code
    if origin.machine:
        message.machine = origin.machine
    if found.header:
        message.output_start = found.header
    if instant:
        stamp = message.instant
        stamp.seconds = instant // 1000
        stamp.nanos = instant % 1000 * 1_000_000
    return message


def add_records(page: RecordPage, sources: Sources, add: Callable[[], common.Record]) -> None:
    """Fill a message from `add` for each record of a page, as `record` would. A template is converted only once."""
    encoded = {key: record(template, sources).SerializeToString() for key, template in page.templates.items()}
    rows = zip(*page.particulars, strict=True)
    for key, place, line, written, instant, number, digest, call_id, files, header, text in rows:
        message = add()
        message.MergeFromString(encoded[key])
        message.place = place
        message.line = line
        message.time = written
        message.pointer = spell_pointer(page.templates[key].session, number, digest)
        try:
            message.text = text  # protobuf checks UTF-8 quicker than Python decodes it
        except ValueError:
            message.text = text.decode(errors="replace")
        if call_id:
            message.meta["call_id"] = call_id
        if files:
            message.meta["files"] = files
        if header:
            message.output_start = header
        if instant:
            stamp = message.instant
            stamp.seconds = instant // 1000
            stamp.nanos = instant % 1000 * 1_000_000


def match(found: Match, sources: Sources) -> logs.Match:
    return logs.Match(
        record=record(found.record, sources), match=found.match, start=found.start, end=found.end, score=found.score
    )


def matches(found: Iterable[Match], sessions: Mapping[int, Session], sources: Sources) -> Iterator[logs.Match]:
    """Yield matches, with each of these sessions in the first of its own."""
    unsent = dict(sessions)
    for each in found:
        message = match(each, sources)
        if its_session := unsent.pop(each.record.session_id, None):
            message.session.CopyFrom(session(its_session, sources))
        yield message


def session(found: Session, sources: Sources) -> common.Session:
    origin = sources[found.source]
    return common.Session(
        source=shown(origin.name),
        format=origin.format,
        kind=origin.kind,
        source_path=shown(origin.path),
        machine=origin.machine,
        session=found.name,
        native_id=found.native_id,
        alias=found.alias,
        path=shown(found.path),
        size=found.size,
        mtime=timestamp(found.mtime_ns // 1_000_000),
        date=found.started.written[:10] if found.started.instant else "",
        started=found.started.written if found.started.instant else "",
        messages=found.messages,
        invalid=found.invalid,
        title=found.title,
        agent=found.agent,
        cwd=found.cwd,
        project_id=found.project.id,
        project_name=found.project.name,
        project_root=found.project.root,
        branch=found.branch,
        model=found.model,
        parent=found.parent,
        relation=found.relation,
        archived=found.archived,
        resume=found.resume,
        inherited=found.inherited,
    )


def totals(key: str, counted: Totals) -> logs.Totals:
    return logs.Totals(
        key=shown(key),
        sessions=counted.sessions,
        messages=counted.messages,
        tokens_in=counted.tokens_in,
        tokens_out=counted.tokens_out,
        tokens_cache_read=counted.cache_read,
        tokens_cache_write=counted.cache_write,
        cost=counted.cost,
        first=counted.first,
        last=counted.last,
        cost_estimated=counted.cost_estimated,
        unpriced_models=sorted(counted.unpriced_models),
    )


def stats(counted: Stats, groups: list[logs.Totals], invalid: int) -> logs.Stats:
    return logs.Stats(
        totals=totals("", counted.totals),
        invalid=invalid,
        roles=counted.roles,
        days=[totals(*pair) for pair in counted.days.items()],
        sources=[totals(*pair) for pair in counted.sources.items()],
        groups=groups,
    )


def stats_groups(counted: Stats) -> list[logs.Totals]:
    groups = []
    for key, group_totals in counted.groups.items():
        group = totals(key, group_totals)
        group.days.extend(totals(*pair) for pair in counted.days_of_groups.get(key, {}).items())
        if head := counted.sessions.get(key):
            group.title = head.title
            group.agent = head.agent
            group.native_id = head.native_id
            group.project_name = head.project.name
        groups.append(group)
    return groups
