import asyncio

from gitops_ctl.runtime.batcher import Batcher


def test_callers_share_a_read_but_never_one_that_began_before_they_asked():
    async def scenario():
        started, may_finish = asyncio.Event(), asyncio.Event()

        async def read(questions):
            started.set()
            await may_finish.wait()
            return list(questions)

        batcher = Batcher(read)
        early = [asyncio.create_task(batcher.ask(name)) for name in "ab"]
        await started.wait()
        late = [asyncio.create_task(batcher.ask(name)) for name in "cd"]
        early[0].cancel()
        may_finish.set()
        return await asyncio.gather(early[1], *late)

    assert asyncio.run(scenario()) == [["a", "b"], ["c", "d"], ["c", "d"]]
