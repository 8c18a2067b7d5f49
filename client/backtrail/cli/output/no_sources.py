"""What is said when no logs were found."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from backtrail.cli.output.terminal import short_path

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import LocateResponse


def nothing_found(found: LocateResponse) -> str:
    # The first folder or two of each place say enough; `locate --json` has them whole.
    starts = [
        "/".join(short_path(place).split("/")[:2]) if short_path(place)[0] == "~" else place for place in found.searched
    ]
    places = textwrap.fill(
        ", ".join(dict.fromkeys(starts)), 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
    return (
        f"no agent logs were found. It looked under\n{places}\n"
        f'Point it elsewhere with --dir PATH, or add "sources" to {short_path(found.config_path)}.\n'
        "`backtrail locate --json` lists every place that was tried."
    ) + "".join(f"\nwarning: in the config, {warning}" for warning in found.warnings)
