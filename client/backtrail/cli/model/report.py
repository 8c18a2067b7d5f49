"""What the actions of `backtrail model` print."""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.output.documents import pick, print_json
from backtrail.cli.output.terminal import print_table, remark
from backtrail.display.text import clean, counted, short_path

if TYPE_CHECKING:
    from backtrail.results import Results
    from backtrail.v1.models_pb2 import ModelStatus, ModelStep


def follow(work: Results[ModelStep, ModelStatus]) -> ModelStatus:
    """Run the work to its end, with a bar for each step in a terminal, and otherwise a line."""
    from rich import console, progress

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    bars = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
    tasks = {}
    try:
        for step in work:
            if step.what not in tasks:
                tasks[step.what] = bars.add_task(clean(step.what))
                if sys.stderr.isatty():
                    bars.start()  # only now, since a bar for reading logs may have come first
                else:
                    remark(f"{step.what} ...")
            bars.update(tasks[step.what], completed=step.done, total=step.total or None)
    finally:
        if bars.live.is_started:
            bars.stop()
    return work.summary


def report(status: ModelStatus, arguments: Namespace) -> None:
    if arguments.json:
        models = [pick(model, "name revision role state download_bytes") for model in status.models]
        print_json({"command": "model", **pick(status, "folder problem vectors vector_share"), "models": models})
        return
    rows = [(model.role, model.name, model.state, f"{model.download_bytes / 1e6:.0f} MB") for model in status.models]
    print_table(("Role", "Model", "State", "Download"), rows)
    print(f"\nFolder:  {clean(short_path(status.folder))}")
    if status.problem:
        remark(f"Searches go by words alone: {status.problem}.")
        return
    print(f"Vectors: {counted(status.vectors, 'message')}, {math.floor(100 * status.vector_share)}% complete")
    if status.vector_share < 1:
        remark("The rest are built in the background; `backtrail model index` waits for them.")
    remark('Ask in your own words: backtrail search --ranked "why were people signed out"')
