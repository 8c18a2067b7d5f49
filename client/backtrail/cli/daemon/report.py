"""Saying whether the daemon runs, and where."""

import json
from argparse import Namespace

from backtrail import home


def report(running: home.Announcement | None, arguments: Namespace, if_none: str = "No daemon is running.") -> None:
    folder = home.data_dir()
    if arguments.json:
        facts = {"address": "", "pid": 0, "version": "", "listen": "", "metrics": ""}
        if running:
            facts = {name: getattr(running, name) for name in facts}
        print(json.dumps({"running": bool(running), **facts, "data_dir": folder}, ensure_ascii=False, indent=2))
    elif running:
        print(f"backtrail {running.version} is running (pid {running.pid})")
        places = {"address": running.address, "tcp": running.listen, "metrics": running.metrics, "data": folder}
        print("\n".join(f"{name:9}{place}" for name, place in places.items() if place))
    else:
        print(if_none)
