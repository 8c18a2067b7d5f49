"""Small jobs that share a batch."""

import asyncio

from backtrail_service.hub.opensearch.gathering import Gatherer


async def started(coroutine):
    task = asyncio.create_task(coroutine)
    for _ in range(3):
        await asyncio.sleep(0)
    return task


async def test_what_comes_during_a_batch_goes_into_the_next_unless_it_is_cancelled():
    batches = []
    may_end = asyncio.Event()

    async def double(items):
        batches.append(items)
        await may_end.wait()
        return [2 * item for item in items]

    gather = Gatherer(double)
    first, second, cancelled, third = [await started(gather(items)) for items in ([1], [2, 3], [4], [5])]
    cancelled.cancel()
    may_end.set()
    assert await asyncio.gather(first, second, third) == [[2], [4, 6], [10]]
    assert batches == [[1], [2, 3, 5]]


async def test_a_failure_reaches_all_of_its_batch_and_no_other():
    async def invert(items):
        return [1 / item for item in items]

    gather = Gatherer(invert)
    failures = await asyncio.gather(gather([1]), gather([0]), return_exceptions=True)
    assert [type(each) for each in failures] == [ZeroDivisionError] * 2
    assert await gather([2]) == [0.5]
