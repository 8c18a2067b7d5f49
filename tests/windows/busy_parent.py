"""Starts a worker as the daemon does, and prints both pids when that worker is in an endless regex."""

import asyncio
import os
import re

from backtrail_service.runtime.process import tie_children_to_this_process
from backtrail_service.runtime.workers import WorkerPool


def backtrack(emit):
    emit(os.getpid())
    re.search("(a+)+$", "a" * 60 + "!")


async def main():
    tie_children_to_this_process()
    async for worker in WorkerPool(1).stream(backtrack):
        print(os.getpid(), worker, flush=True)


def run():
    asyncio.run(main())
