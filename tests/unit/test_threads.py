import asyncio
import threading

import pytest

from backtrail_service.runtime.threads import JobThreads


async def test_a_stuck_job_holds_up_neither_earlier_results_nor_later_jobs():
    threads, released, ran = JobThreads(2, 0.01, "test"), threading.Event(), []
    before, stuck, dropped = threads.run(lambda: 1), threads.run(released.wait), threads.run(lambda: ran.append(1))
    dropped.cancel()
    failing, after = threads.run(lambda: [][0]), threads.run(lambda: 2)
    assert await asyncio.gather(before, after) == [1, 2]
    assert (await threads.run(lambda: 3), stuck.done(), ran) == (3, False, [])
    with pytest.raises(IndexError):
        await failing
    released.set()
    assert await stuck
    threads.close(wait=True)
