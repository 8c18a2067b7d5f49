"""Memories for people."""

from __future__ import annotations

from datetime import UTC
from typing import TYPE_CHECKING

from backtrail.cli.output.terminal import CYAN, DIM, GREEN, MAGENTA, YELLOW, paint, remark
from backtrail.display.local_time import minute
from backtrail.display.text import clean, counted

if TYPE_CHECKING:
    from google.protobuf.timestamp_pb2 import Timestamp

    from backtrail.v1 import memory_pb2 as pb

_LISTED_IDS = 20


def print_memory(memory: pb.Memory, note: str = "") -> None:
    withdrawn = f"merged into #{memory.merged_into}" if memory.merged_into else "void"
    marks = {
        "global": not memory.scope,
        "pinned": memory.pinned,
        "summary": memory.summary,
        "stale": memory.stale,
        withdrawn: memory.void,
        f"cites {len(memory.evidence)}": bool(memory.evidence),
    }
    head = (
        paint(f"#{memory.id}", MAGENTA),
        paint(f"rev {memory.revision}", DIM),
        paint(", ".join(mark for mark, holds in marks.items() if holds), YELLOW),
        paint(clean(f"[{' '.join(memory.tags)}]" if memory.tags else ""), CYAN),
        paint(clean(note), DIM),
    )
    print("  ".join(filter(None, head)))
    _print_indented(memory.text, "  ")


def print_in_full(memory: pb.Memory) -> None:
    print_memory(memory, memory.scope)
    times = {"written": memory.created_at, "updated": memory.updated_at, "confirmed": memory.confirmed_at}
    print(paint(", ".join(f"{name} {local_minute(stamp)}" for name, stamp in times.items()), DIM))
    for evidence in memory.evidence:
        origin = clean("  ".join(filter(None, (evidence.agent, evidence.role, minute(evidence.time)))))
        print(f"\n{_status(evidence)}  {paint(origin, DIM)}".rstrip())
        if evidence.quote:
            _print_indented(evidence.quote, "  > ")


def local_minute(stamp: Timestamp) -> str:
    return minute(stamp.ToDatetime(UTC).astimezone().isoformat())


def budget_line(budget: pb.RecallBudget) -> str:
    """Say how much of a recall's room the pinned memories take."""
    shares = []
    if budget.max_chars:
        shares.append(_share(budget.max_chars, budget.chars_left, "characters"))
    if budget.max_tokens:
        shares.append(_share(budget.max_tokens, budget.tokens_left, "tokens"))
    problem = f"; {clean(budget.problem)}" if budget.problem else ""
    return f"In recall, pinned memories take {' and '.join(shares)}{problem}."


def _share(most: int, left: int, unit: str) -> str:
    rest = f"{left:,} left" if left >= 0 else f"{-left:,} too many"
    return f"{most - left:,} of {most:,} {unit} ({rest})"


def remark_on_omissions(block: pb.RecallMemoriesResponse) -> None:
    for kind, ids in (("pinned", block.omitted_pinned), ("recent", block.omitted_recent)):
        if ids:
            named = ", ".join(f"#{each}" for each in ids[:_LISTED_IDS])
            if len(ids) > _LISTED_IDS:
                named += ", …"
            remark(f"note: left out for lack of room, {len(ids):,} {kind}: {named}")
    if block.older:
        remark(f"note: left out {counted(block.older, 'older memory', 'older memories')}")


def print_diagnosis(report: pb.DiagnoseMemoriesResponse) -> None:
    health = report.summary
    counts = f"{health.memories:,} active, {health.pinned:,} pinned, {health.void:,} void"
    print(f"Seen from {clean(health.scope) or 'the global scope'}: {counts}.")
    print(budget_line(health.budget))
    for finding in report.findings:
        print(f"{paint(f'#{finding.id}', MAGENTA)}  {_complaint(finding)}")
    if not health.intact:
        print("The database is damaged: export what can be read, and import it into a new one.")
    if health.complete:
        print(f"The scan was complete: {counted(len(report.findings), 'finding')}.")
    else:
        missed = f"{health.uncompared:,} not compared, {counted(health.unopened, 'pointer')} not opened"
        print(f"The scan was not complete ({missed}); raise --scan-limit.")


def _complaint(finding: pb.MemoryFinding) -> str:
    return {
        "stale": "is stale",
        "oversized": f"is oversized, at {finding.chars:,} characters",
        "near_duplicate": f"is a near-duplicate of #{finding.other_id} ({finding.similarity:.2f})",
        "dead_evidence": f"has dead evidence: {_status(finding.evidence)}",
    }[finding.kind]


def _status(evidence: pb.Evidence) -> str:
    doubt = f", but {counted(evidence.unread_files, 'file')} could not be read" if evidence.unread_files else ""
    style = GREEN if evidence.status == "ok" else YELLOW
    return f"{clean(evidence.pointer)}  {paint(evidence.status + doubt, style)}"


def _print_indented(text: str, margin: str) -> None:
    print(margin + clean(text, multiline=True).replace("\n", f"\n{margin}"))
