"""The commands that need no call: `daemon`, `serve` and `version`."""

import json
import os
import sys
from argparse import Namespace
from typing import NoReturn

from backtrail import daemon, home
from backtrail.version import __version__


def version(arguments: Namespace) -> bool:
    print(f"backtrail {__version__}")
    return True


def serve(arguments: Namespace) -> NoReturn:
    os.execv(daemon.COMMAND[0], (*daemon.COMMAND, *sys.argv[2:]))


def control(arguments: Namespace) -> bool:
    folder = home.data_dir()
    stopped = daemon.stop(folder) if arguments.action == "stop" else None
    running = daemon.ensure(folder) if arguments.action == "start" else daemon.find(folder)
    if arguments.json:
        facts = {"address": "", "pid": 0, "version": "", "listen": "", "metrics": ""}
        facts |= {name: getattr(running, name) for name in facts if running}
        print(json.dumps({"running": bool(running), **facts, "data_dir": folder}, ensure_ascii=False, indent=2))
    elif running:
        print(f"backtrail {running.version} is running (pid {running.pid})")
        places = {"address": running.address, "tcp": running.listen, "metrics": running.metrics, "data": folder}
        print("\n".join(f"{name:9}{place}" for name, place in places.items() if place))
    else:
        print(f"Stopped the daemon (pid {stopped.pid})." if stopped else "No daemon is running.")
    return bool(running) or arguments.action == "stop"
