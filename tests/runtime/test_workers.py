"""Which failures are told, and which are tried again, and when."""

import asyncio

import pytest

from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime import workers as module
from gitops_ctl.runtime.errors import Failure, Retry, Waiting
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.workers import ErrorChanged, Task, Workers
from tests.support.waiting import until

TASK = Task("test", Key("", "ConfigMap", "shop", "settings"))


class Bench:
    """Notes each pause instead of waiting it out."""

    def __init__(self, *, forever=True):
        self.events = EventStream()
        self.work = Workers(self.events, forever=forever)
        self.pauses, self.told, self.outcomes = [], [], []
        self.work.register(TASK.reconciler, self._reconcile)
        self.work.queue.add_later = lambda task, stage, seconds: self.pauses.append(seconds)
        self.events.subscribe(ErrorChanged, lambda news: self.told.append(news.error and str(news.error)))

    async def _reconcile(self, key):
        self.work.wake(TASK, Stage.RULES)  # as its own writes do
        if self.outcomes and (outcome := self.outcomes.pop(0)):
            raise outcome

    async def run(self, *outcomes):
        self.outcomes = list(outcomes)
        running = asyncio.create_task(self.work.queue.run())
        while self.outcomes:
            self.work.wake(TASK, Stage.RULES)
            await asyncio.wait_for(self.work.queue.idle(), 20)
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
        return self


@pytest.mark.parametrize(("retry", "first", "longest"), [(Retry.SOON, 0.1, 10), (Retry.LATER, 1, 60)])
async def test_pauses_double_up_to_a_limit_with_jitter_and_start_over_after_a_success(retry, first, longest):
    failure = Failure("Refused", "no", retry)
    bench = await Bench().run(*[failure] * 2000, None, failure)
    limits = [*(min(first * 2**tries, longest) for tries in range(20)), *[longest] * 1980, first]
    assert all(limit / 2 <= pause <= limit for pause, limit in zip(bench.pauses, limits, strict=True))
    assert len(set(bench.pauses[-100:])) > 50
    assert bench.work.queue.done == 2002


async def test_a_transient_error_is_told_only_once_it_lasts():
    down = ApiError(503, "down")
    assert (await Bench().run(*[down] * 4, None)).told == []
    assert (await Bench().run(*[down] * 8, None)).told == ["down", None]


async def test_a_request_that_hung_is_told_at_once(monkeypatch):
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 0)
    bench = await Bench().run(ApiError(504, "timed out"))
    assert (bench.told, bench.work.transient) == (["timed out"], set())


@pytest.mark.parametrize(
    ("forever", "outcome", "is_timed", "is_retried_on_news"),
    [
        (True, Failure("Invalid", "no", Retry.NEVER), False, False),
        (True, Failure("Refused", "no"), True, True),
        (True, Failure("Fight", "no", after=300), True, False),
        (True, Waiting("Terminating", "not yet"), True, True),
        (False, Failure("Refused", "no"), False, True),
        (False, Waiting("Terminating", "not yet"), False, True),
        (False, ApiError(503, "down"), True, True),
    ],
)
async def test_only_what_time_or_news_can_mend_is_tried_again(forever, outcome, is_timed, is_retried_on_news):
    bench = await Bench(forever=forever).run(outcome)
    assert bool(bench.pauses) == is_timed
    bench.work.retry(lambda task: False)
    assert len(bench.work.queue) == 0
    bench.work.retry(lambda task: True)
    assert len(bench.work.queue) == is_retried_on_news


async def test_a_single_pass_gives_up_on_a_lasting_transient_error():
    bench = await Bench(forever=False).run(*[ApiError(503, "down")] * 5)
    assert (len(bench.pauses), bench.told) == (4, ["down"])


async def test_a_fault_of_ours_is_a_failure_that_quotes_no_data():
    bench = await Bench().run(KeyError("a secret value"), None)
    assert bench.told == ["internal error (KeyError); run with -v and report it", None]


async def test_a_task_may_be_woken_by_its_own_recovery_and_not_by_its_own_failure():
    bench = Bench()
    bench.events.subscribe(ErrorChanged, lambda news: bench.work.wake(news.task, Stage.REPORT))
    assert (await bench.run(Failure("Refused", "no"))).work.queue.done == 1
    assert (await bench.run(None)).work.queue.done == 3


async def test_retries_of_what_hangs_hold_up_no_later_stage_and_take_few_connections(monkeypatch):
    work, hanging, pruned = Workers(EventStream(), forever=True), [], asyncio.Event()
    tasks = [TASK._replace(key=TASK.key._replace(name=str(number))) for number in range(40)]

    async def apply(key):
        if TASK._replace(key=key) in work.errors:
            hanging.append(key)
            await pruned.wait()
        raise ApiError(500, "failed calling webhook")

    async def prune(_):
        pruned.seen = len(hanging)
        pruned.set()

    work.register(TASK.reconciler, apply)
    work.register("prune", prune)
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 0)  # so that the first failures count as slow ones
    running = asyncio.create_task(work.queue.run())
    for task in tasks:
        work.wake(task, Stage.RULES)
    await until(lambda: len(work.errors) == len(tasks))
    work.retry(lambda task: True)
    work.wake(TASK._replace(reconciler="prune"), Stage.PRUNE)
    await asyncio.wait_for(pruned.wait(), 4)
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)
    assert pruned.seen == 8
