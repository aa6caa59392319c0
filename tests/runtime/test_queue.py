"""The work queue: order, merging, exclusion and stopping."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest

from gitops_ctl.runtime import queue as module
from gitops_ctl.runtime.queue import Queue


@asynccontextmanager
async def running(queue):
    task = asyncio.create_task(queue.run())
    try:
        async with asyncio.timeout(20):
            yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def recording(slots=1):
    ran = []

    async def handle(item):
        ran.append(item)

    return Queue(handle, slots), ran


async def test_duplicates_merge_into_the_earliest_stage():
    queue, ran = recording()
    for item, stage in [("a", 2), ("b", 1), ("c", 1), ("b", 3), ("d", 2), ("d", 0), ("b", 1)]:
        queue.add(item, stage)
    assert len(queue) == 4
    async with running(queue):
        await queue.idle()
    assert ran == ["d", "b", "c", "a"]


async def test_idle_waits_for_a_timer_and_a_run_voids_one():
    queue, ran = recording()
    queue.add_later("soon", 0, 0.01)
    queue.add_later("overtaken", 0, 3600)
    queue.add("overtaken", 0)
    async with running(queue):
        await queue.idle()
    assert sorted(ran) == ["overtaken", "soon"]


@pytest.mark.parametrize("by_itself", [True, False])
async def test_a_slow_item_holds_up_no_other(monkeypatch, by_itself):
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 3600 if by_itself else 0.01)
    later_ran = asyncio.Event()

    async def handle(item):
        if item == "later":
            later_ran.set()
        elif by_itself:
            queue.step_aside()
        await later_ran.wait()

    queue = Queue(handle, 1)
    queue.add("slow", 0)
    queue.add("later", 1)
    async with running(queue):
        await queue.idle()
    assert queue.done == 2


async def test_stopping_lets_brief_work_end_cancels_the_rest_and_starts_nothing(monkeypatch):
    monkeypatch.setattr(module, "GRACE_SECONDS", 0.05)
    started, ended = asyncio.Event(), []

    async def handle(item):
        started.set()
        if item == "endless":
            await asyncio.Future()
        for _ in range(5):
            await asyncio.sleep(0)
        ended.append(item)

    queue = Queue(handle, 2)
    for item in ("brief", "endless", "waiting"):
        queue.add(item, 0)
    async with running(queue):
        await started.wait()
    assert ended == ["brief"]
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("seed", range(30))
async def test_no_wish_is_lost_and_nothing_runs_beside_itself_or_out_of_turn(seed):
    chance = random.Random(seed)
    slots = chance.randint(1, 5)
    stages = {item: chance.randrange(3) for item in range(8)}
    wished, active, faults = set(), set(), []

    def add():
        item = chance.choice(list(stages))
        wished.add(item)
        queue.add(item, stages[item])

    async def handle(item):
        if item in active or len(active) >= slots or queue.current.get() != item:
            faults.append(item)
        wished.discard(item)
        active.add(item)
        for _ in range(chance.randrange(4)):
            await asyncio.sleep(0)
        if chance.random() < 0.4:
            add()
        active.discard(item)

    queue = Queue(handle, slots)
    async with running(queue):
        for _ in range(200):
            add()
            assert len(queue) <= len(stages)
            if chance.random() < 0.5:
                await asyncio.sleep(0)
        await queue.idle()
    assert (faults, wished, active) == ([], set(), set())


@pytest.mark.parametrize("seed", range(10))
async def test_a_stage_starts_when_the_earlier_ones_have_ended(seed):
    chance, steps = random.Random(seed), []

    async def handle(item):
        for _ in range(chance.randint(1, 5)):
            steps.append(item[0])
            await asyncio.sleep(0)

    queue = Queue(handle, chance.randint(1, 8))
    for number in range(40):
        stage = chance.randrange(4)
        queue.add((stage, number), stage)
    async with running(queue):
        await queue.idle()
    assert queue.done == 40
    assert steps == sorted(steps)
