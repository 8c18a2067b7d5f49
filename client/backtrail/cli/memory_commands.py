"""The commands of `backtrail memory`. Each returns whether it found or did something."""

import os
import sys
from argparse import Namespace
from typing import Any

from backtrail.cli import memory_documents as documents
from backtrail.cli import memory_printing as printing
from backtrail.cli.output.documents import pick, print_json
from backtrail.cli.output.terminal import clean, counted, remark
from backtrail.memory import Memories
from backtrail.memory_requests import invalid
from backtrail.v1.memory_pb2 import Memory, UpdateMemoryResponse, WriteMemoryResponse


def write(memories: Memories, arguments: Namespace) -> bool:
    written = memories.write(arguments.text, **_options(arguments, "tags pinned force evidence global_scope summary"))
    is_stored = written.HasField("memory")
    if arguments.json:
        print_json(documents.written(written))
    elif is_stored:
        _print_stored(written, "Stored")
    else:
        for candidate in written.candidates:
            printing.print_memory(candidate.memory, f"{candidate.measure} {candidate.similarity:.2f}")
        found = counted(written.candidate_count, "near-duplicate")
        remark(f"Not stored, because of {found}. Update or confirm instead, or add --force.")
    return is_stored


def search(memories: Memories, arguments: Namespace) -> bool:
    found = memories.search(arguments.query, **_options(arguments, "limit"))
    if arguments.json:
        hits = [{**documents.memory(hit.memory), "score": hit.score} for hit in found.hits]
        print_json({"query": arguments.query, **pick(found, "limit truncated"), "memories": hits})
    else:
        for hit in found.hits:
            printing.print_memory(hit.memory, f"score {hit.score:.2f}")
        remark(f"{_memories(len(found.hits))}{', and more match' if found.truncated else ''}.")
    return bool(found.hits)


def list_memories(memories: Memories, arguments: Namespace) -> bool:
    found = list(memories.list(**_options(arguments, "scope tags stale pinned include_void limit")))
    if arguments.json:
        print_json({"memories": list(map(documents.memory, found))})
    else:
        for memory in found:
            printing.print_memory(memory, memory.scope if arguments.all_scopes else "")
        remark(f"{_memories(len(found))}.")
    return bool(found)


def show(memories: Memories, arguments: Namespace) -> bool:
    memory = memories.show(arguments.id, **_options(arguments))
    if arguments.json:
        print_json(documents.memory(memory))
    else:
        printing.print_in_full(memory)
    return True


def update(memories: Memories, arguments: Namespace) -> bool:
    updated = memories.update(arguments.id, **_options(arguments, "expected_revision text tags pinned evidence"))
    if arguments.json:
        print_json(documents.stored(updated))
    else:
        _print_stored(updated, "Updated")
    return True


def confirm(memories: Memories, arguments: Namespace) -> bool:
    options = _options(arguments, "expected_revision")
    if not arguments.all:
        return _changed(memories.confirm(arguments.id, **options), arguments, "Confirmed")
    confirmed = memories.confirm_all(**options)
    if arguments.json:
        print_json({"confirmed": confirmed})
    else:
        print(f"Confirmed {_memories(confirmed)}.")
    return bool(confirmed)


def merge(memories: Memories, arguments: Namespace) -> bool:
    options = _options(arguments, "expected_revision expected_source_revisions text")
    return _changed(memories.merge(arguments.id, arguments.source_ids, **options), arguments, "Merged into")


def void(memories: Memories, arguments: Namespace) -> bool:
    return _changed(memories.void(arguments.id, **_options(arguments, "expected_revision")), arguments, "Voided")


def forget(memories: Memories, arguments: Namespace) -> bool:
    memories.forget(arguments.id, **_options(arguments, "expected_revision"))
    if arguments.json:
        print_json({"id": arguments.id, "forgotten": True})
    else:
        print(f"Erased memory {arguments.id} and its history.")
    return True


def history(memories: Memories, arguments: Namespace) -> bool:
    steps = memories.history(arguments.id, **_options(arguments))
    if arguments.json:
        print_json({"id": arguments.id, "memories": list(map(documents.revision, steps))})
    else:
        for step in steps:
            printing.print_memory(step.memory, f"{step.operation} {printing.local_minute(step.at)}")
    return True


def revert(memories: Memories, arguments: Namespace) -> bool:
    memory = memories.revert(arguments.id, arguments.revision, **_options(arguments, "expected_revision"))
    return _changed(memory, arguments, "Reverted")


def recall(memories: Memories, arguments: Namespace) -> bool:
    block = memories.recall(**_options(arguments, "max_chars max_tokens tokenizer"))
    if arguments.json:
        print_json(documents.recalled(block))
    else:
        # A pipe gets exactly what was measured: a last newline could break a limit.
        print(clean(block.text, multiline=True), end="\n" if block.text and sys.stdout.isatty() else "")
        printing.remark_on_omissions(block)
    return bool(block.included)


def export(memories: Memories, arguments: Namespace) -> bool:
    data, summary = memories.export(arguments.style)
    if arguments.out is None:
        sys.stdout.buffer.write(data)
    else:
        _write_new_file(arguments.out, data)
        if arguments.json:
            print_json({"path": arguments.out, **pick(summary, "format exported void_left_out shortened")})
        else:
            print(f"Exported {_memories(summary.exported)} to {clean(arguments.out)}.")
    if summary.void_left_out:
        remark(f"note: this format has no place for void memories; {summary.void_left_out:,} left out")
    if summary.shortened:
        remark(f"note: this format has no place for the evidence or history of {_memories(summary.shortened)}")
    return True


def import_file(memories: Memories, arguments: Namespace) -> bool:
    file = sys.stdin.buffer.read() if arguments.file == "-" else arguments.file
    done = memories.import_file(file, renumber=arguments.renumber)
    renumbered = dict(sorted(done.renumbered.items()))
    if arguments.json:
        print_json({**pick(done, "format imported skipped renumbered_count"), "renumbered": renumbered})
    else:
        print(f"Imported {_memories(done.imported)} from {done.format}; skipped {done.skipped:,} identical.")
        for old, new in renumbered.items():
            print(f"  #{old} is now #{new}")
    return True


def doctor(memories: Memories, arguments: Namespace) -> bool:
    report = memories.doctor(**_options(arguments, "scan_limit"))
    if arguments.json:
        print_json(documents.diagnosis(report))
    else:
        printing.print_diagnosis(report)
    return True


def _options(arguments: Namespace, names: str = "") -> Any:
    return pick(arguments, f"all_scopes no_redact {names}")


def _memories(number: int) -> str:
    return counted(number, "memory", "memories")


def _changed(memory: Memory, arguments: Namespace, verb: str) -> bool:
    if arguments.json:
        print_json(documents.memory(memory))
    else:
        _print_change(memory, verb)
    return True


def _print_change(memory: Memory, verb: str) -> None:
    print(f"{verb} memory {memory.id}, now at revision {memory.revision}.")


def _print_stored(response: WriteMemoryResponse | UpdateMemoryResponse, verb: str) -> None:
    _print_change(response.memory, verb)
    if response.HasField("budget"):
        print(printing.budget_line(response.budget))


def _write_new_file(path: str, data: bytes) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise invalid(f"{path} exists, and an export never overwrites") from None
    except OSError as error:
        raise invalid(f"cannot write {path}: {error.strerror}") from None
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
    except BaseException:
        os.remove(path)  # half an export would pass for a backup
        raise
