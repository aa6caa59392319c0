"""Results that are kept from one load to the next for as long as each load asks for them."""

import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from gitops_ctl.load.sources.build import BuildError

T = TypeVar("T")

RETRY_SECONDS = 20.0


class _Failure(NamedTuple):
    error: BuildError
    retry_at: float


class Memo:
    """A failure is kept too, and a slow one for longer, so that it does not delay other apps' commits."""

    def __init__(self) -> None:
        self._current: dict[Hashable, Any] = {}
        self._last: dict[Hashable, Any] = {}

    def start_load(self) -> None:
        now = time.monotonic()
        self._last = {
            key: result
            for key, result in self._current.items()
            if not isinstance(result, _Failure) or now < result.retry_at
        }
        self._current = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._current or key in self._last

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Raises the BuildError that `make` raised. Threads may call it with different keys."""
        if key not in self._current:
            self._current[key] = self._last[key] if key in self._last else _attempt(make)
        result: T | _Failure = self._current[key]
        if isinstance(result, _Failure):
            raise result.error.with_traceback(None)
        return result


def _attempt(make: Callable[[], T]) -> T | _Failure:
    start = time.monotonic()
    try:
        return make()
    except OSError as cause:
        error = BuildError(f"the build failed on this machine: {cause}")
    except BuildError as failure:
        error = failure
    now = time.monotonic()
    return _Failure(error, now + max(RETRY_SECONDS, 10 * (now - start)))
