"""Results that are kept from one load to the next for as long as each load asks for them."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from threading import BoundedSemaphore, Thread
from typing import Any, NamedTuple, TypeVar

from gitops_ctl.load.sources.build import BuildError, StillRunning

T = TypeVar("T")

RETRY_SECONDS = 20.0
PATIENCE_SECONDS = 20.0  # long enough for a sound download, which must not be reported as an error
_MOST_IN_BACKGROUND = 8


class _Failure(NamedTuple):
    error: BuildError
    retry_at: float
    was_slow: bool = False
    running: Future[Any] | None = None  # the attempt whose result will replace this one


class Memo:
    """A failure is kept too, and a slow one for longer, so that it does not delay other apps' commits."""

    def __init__(self) -> None:
        self._current: dict[Hashable, Any] = {}
        self._last: dict[Hashable, Any] = {}
        self._to_retry: dict[Hashable, _Failure] = {}
        self._must_finish = True
        self._background = BoundedSemaphore(_MOST_IN_BACKGROUND)

    def start_load(self, must_finish: bool) -> None:
        """Unless it `must_finish`, the load leaves slow work running, and a later load gets the result."""
        now, self._must_finish = time.monotonic(), must_finish
        self._last, self._to_retry = {}, {}
        for key, result in self._current.items():
            if isinstance(result, _Failure) and result.running and result.running.done():
                result = result.running.result()
            is_due = isinstance(result, _Failure) and now >= result.retry_at
            (self._to_retry if is_due else self._last)[key] = result
        self._current = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._current or key in self._last

    def expire(self, key: Hashable) -> object:
        """Has the next `get` make the result again, unless this load has used it. Returns the old one."""
        return None if key in self._current else self._last.pop(key, None)

    def get(self, key: Hashable, make: Callable[[], T], *, may_hang: bool = False) -> T:
        """Raises the BuildError that `make` raised. Threads may call it with different keys."""
        if key not in self._current:
            if key in self._last:
                self._current[key] = self._last[key]
            elif may_hang and not self._must_finish and self._background.acquire(blocking=False):
                self._current[key] = self._in_background(make, self._to_retry.get(key))
            else:
                self._current[key] = _attempt(make)
        result: T | _Failure = self._current[key]
        if isinstance(result, _Failure):
            raise result.error.with_traceback(None)
        return result

    def _in_background(self, make: Callable[[], T], before: _Failure | None) -> T | _Failure:
        """What was slow to fail before is not waited for at all, and keeps its error meanwhile."""
        running: Future[T | _Failure] = Future()

        def run() -> None:
            try:
                running.set_result(_attempt(make))
            except Exception as fault:  # a bug, which must not end every later load
                running.set_result(_Failure(BuildError(f"internal error ({type(fault).__name__})"), 0))
            finally:
                self._background.release()

        Thread(target=run, daemon=True).start()
        if before and before.was_slow:
            return _Failure(before.error, float("inf"), running=running)
        if wait([running], PATIENCE_SECONDS).done:
            return running.result()
        error = StillRunning("its build or download is still running", "it is applied once that has ended")
        return _Failure(error, float("inf"), running=running)


def _attempt(make: Callable[[], T]) -> T | _Failure:
    start = time.monotonic()
    try:
        return make()
    except OSError as cause:
        error = BuildError(f"the build failed on this machine: {cause}")
    except BuildError as failure:
        error = failure
    now = time.monotonic()
    return _Failure(error, now + max(RETRY_SECONDS, 10 * (now - start)), now - start > PATIENCE_SECONDS)
