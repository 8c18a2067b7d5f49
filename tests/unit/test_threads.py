import asyncio
import threading

import pytest

from backtrail_service.runtime.threads import JobThreads


async def test_a_stuck_job_holds_up_neither_earlier_results_nor_later_jobs():
    threads = JobThreads(2, 0.01, "test")
    released = threading.Event()
    ran = []
    before = threads.run(lambda: 1)
    stuck = threads.run(released.wait)
    dropped = threads.run(lambda: ran.append(1))
    dropped.cancel()
    failing = threads.run(lambda: [][0])
    after = threads.run(lambda: 2)
    assert await asyncio.gather(before, after) == [1, 2]
    assert (await threads.run(lambda: 3)) == 3
    assert not stuck.done()
    assert ran == []
    with pytest.raises(IndexError):
        await failing
    released.set()
    assert await stuck
    threads.close(wait=True)
