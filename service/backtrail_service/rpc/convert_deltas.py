"""Between the messages of a push and `deltas.py`, both ways: a machine writes them, and a hub reads them."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TypeVar

from backtrail.v1 import hub_pb2 as pb
from backtrail_service import deltas
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.facts import Edit, EditKind, Outcome, State, Status
from backtrail_service.records import Part, Problem, Project, Time

Choice = TypeVar("Choice", bound=StrEnum)

_HEAD_FIELDS = (
    "identity", "parent_identity", "origin", "name", "native_id", "agent", "alias", "title", "cwd", "branch", "model",
    "parent", "relation", "resume", "archived", "path", "size", "mtime_ns", "invalid", "remnant_of", "state_detail",
)  # fmt: skip
"""Those that are plain values, with one name on both sides."""


def push_request(changes: Sequence[deltas.SessionDelta]) -> bytes:
    return pb.PushRequest(deltas=map(delta_message, changes)).SerializeToString()


def delta_message(delta: deltas.SessionDelta) -> pb.SessionDelta:
    message = pb.SessionDelta(
        key=delta.key,
        base=delta.base,
        revision=delta.revision,
        is_last=delta.is_last,
        head=_head_message(delta.head),
        removed=map(_slot_message, delta.removed),
        usage=map(_usage_message, delta.usage),
        removed_usage=delta.removed_usage,
        transitions=map(_transition_message, delta.transitions),
        clashes=map(_clash_message, delta.clashes),
    )
    for record in delta.records:
        _add_record(message, record)
    return message


def to_delta(message: pb.SessionDelta) -> deltas.SessionDelta:
    return deltas.SessionDelta(
        key=message.key,
        base=message.base,
        revision=message.revision,
        is_last=message.is_last,
        head=_to_head(message.head),
        records=list(map(_to_record, message.records)),
        removed=list(map(_to_slot, message.removed)),
        usage=list(map(_to_usage, message.usage)),
        removed_usage=list(message.removed_usage),
        transitions=list(map(_to_transition, message.transitions)),
        clashes=list(map(_to_clash, message.clashes)),
    )


def report_message(report: deltas.SourceReport) -> pb.SourceReport:
    return pb.SourceReport(
        source=pb.PushedSource(**report.source._asdict()),
        files=report.files,
        bad_lines=report.bad_lines,
        problems=[pb.FileProblem(path=problem.path, reason=problem.reason) for problem in report.problems],
    )


def to_report(message: pb.SourceReport) -> deltas.SourceReport:
    problems = tuple(Problem(problem.path, problem.reason) for problem in message.problems)
    return deltas.SourceReport(_to_source(message.source), message.files, message.bad_lines, problems)


def _to_choice(choices: type[Choice], value: str) -> Choice:
    try:
        return choices(value)
    except ValueError:
        raise InvalidArgumentError(
            f"this hub knows no {choices.__name__} {value[:40]!r}; it may be older than the machine"
        ) from None


def _time_message(time: Time) -> pb.LoggedTime:
    return pb.LoggedTime(written=time.written, instant=time.instant, guessed=time.guessed)


def _to_time(message: pb.LoggedTime) -> Time:
    return Time(message.written, message.instant, message.guessed)


def _slot_message(slot: deltas.Slot) -> pb.RecordSlot:
    return pb.RecordSlot(key=slot.key, piece=slot.piece)


def _to_slot(message: pb.RecordSlot) -> deltas.Slot:
    return deltas.Slot(message.key, message.piece)


def _to_source(message: pb.PushedSource) -> deltas.PushedSource:
    return deltas.PushedSource._make(getattr(message, name) for name in deltas.PushedSource._fields)


def _head_message(head: deltas.SessionHead) -> pb.SessionHead:
    return pb.SessionHead(
        source=pb.PushedSource(**head.source._asdict()),
        started=_time_message(head.started),
        project=pb.PushedProject(**head.project._asdict()),
        state=head.state or "",
        **{name: getattr(head, name) for name in _HEAD_FIELDS},
    )


def _to_head(message: pb.SessionHead) -> deltas.SessionHead:
    return deltas.SessionHead(
        source=_to_source(message.source),
        started=_to_time(message.started),
        project=Project._make(getattr(message.project, name) for name in Project._fields),
        state=_to_choice(State, message.state) if message.state else None,
        **{name: getattr(message, name) for name in _HEAD_FIELDS},
    )


def _add_record(delta: pb.SessionDelta, record: deltas.PushedRecord) -> None:
    """Make the record's message in place, which saves copying its text."""
    message = delta.records.add(
        key=record.key,
        piece=record.piece,
        stamp=record.stamp,
        change=record.change,
        place=record.place,
        line=record.line,
        number=record.number,
        role=record.role,
        part=record.part or "",
        time=_time_message(record.time),
        text=record.text,
        digest=record.digest,
        tool=record.tool,
        call_id=record.call_id,
        model=record.model,
        files=record.files,
        meta=record.meta or None,
        inherited=record.inherited,
        counted=record.counted,
        echo=record.echo,
        ends_turn=record.ends_turn,
        edits=record.edits,
        is_cut=record.is_cut,
        header=record.header,
        command=record.command,
        workdir=record.workdir,
    )
    if record.outcome:
        message.status = record.outcome.status
        if record.outcome.exit_code is not None:
            message.exit_code = record.outcome.exit_code
    for edit in record.changes:
        message.changes.add(**edit._asdict())


def _to_record(message: pb.PushedRecord) -> deltas.PushedRecord:
    return deltas.PushedRecord(
        key=message.key,
        piece=message.piece,
        stamp=message.stamp,
        change=message.change,
        place=message.place,
        line=message.line,
        number=message.number,
        role=message.role,
        part=_to_choice(Part, message.part) if message.part else None,
        time=_to_time(message.time),
        text=message.text,
        digest=message.digest,
        tool=message.tool,
        call_id=message.call_id,
        model=message.model,
        files=message.files,
        meta=dict(message.meta) if message.meta else {},
        inherited=message.inherited,
        counted=message.counted,
        echo=message.echo,
        ends_turn=message.ends_turn,
        edits=message.edits,
        is_cut=message.is_cut,
        outcome=_to_outcome(message) if message.status else None,
        header=message.header,
        command=message.command,
        workdir=message.workdir,
        changes=tuple(map(_to_edit, message.changes)) if message.changes else (),
    )


def _to_outcome(message: pb.PushedRecord) -> Outcome:
    exit_code = message.exit_code if message.HasField("exit_code") else None
    return Outcome(_to_choice(Status, message.status), exit_code)


def _to_edit(message: pb.PushedEdit) -> Edit:
    return Edit(message.path, _to_choice(EditKind, message.kind), message.old, message.new, message.everywhere)


def _usage_message(usage: deltas.PushedUsage) -> pb.PushedUsage:
    fields = usage._asdict()
    fields["time"] = _time_message(usage.time)
    return pb.PushedUsage(**fields)


def _to_usage(message: pb.PushedUsage) -> deltas.PushedUsage:
    usage = deltas.PushedUsage._make(getattr(message, name) for name in deltas.PushedUsage._fields)
    return usage._replace(time=_to_time(message.time))


def _transition_message(transition: deltas.PushedTransition) -> pb.PushedTransition:
    fields = transition._asdict()
    fields["time"] = _time_message(transition.time)
    return pb.PushedTransition(**fields)


def _to_transition(message: pb.PushedTransition) -> deltas.PushedTransition:
    state = _to_choice(State, message.state)
    return deltas.PushedTransition(message.change, message.key, _to_time(message.time), state, message.detail)


def _clash_message(clash: deltas.PushedClash) -> pb.PushedClash:
    return pb.PushedClash(
        change=clash.change,
        path=clash.path,
        edit=_slot_message(clash.edit),
        other_session=clash.other_session,
        other_edit=_slot_message(clash.other_edit),
    )


def _to_clash(message: pb.PushedClash) -> deltas.PushedClash:
    return deltas.PushedClash(
        change=message.change,
        path=message.path,
        edit=_to_slot(message.edit),
        other_session=message.other_session,
        other_edit=_to_slot(message.other_edit),
    )
