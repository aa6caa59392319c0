"""Running builds side by side, and only those whose output is neither in memory nor in the cache."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from math import inf

import msgspec

from gitops_ctl.load.snapshot import CERTIFICATE_CHECK_SECONDS
from gitops_ctl.load.sources.build import Build, BuildError, Built, Output, find_program
from gitops_ctl.load.sources.cache import Cache
from gitops_ctl.load.sources.memo import Memo
from gitops_ctl.model.identity import digest

_CACHE_FORMAT = 4  # raise it when the same inputs give another Output
_MOST_AT_ONCE = 8


def side_by_side(jobs: Sequence[Callable[[], object]]) -> None:
    """Runs jobs that keep their own results and errors."""

    def run(job: Callable[[], object]) -> None:
        with suppress(BuildError):
            job()

    if len(jobs) == 1:
        run(jobs[0])
    elif jobs:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MOST_AT_ONCE))
        try:
            list(pool.map(run, jobs))
        finally:
            pool.shutdown(cancel_futures=True)


class Builder:
    def __init__(self, cache: Cache, memo: Memo, decrypt: bool) -> None:
        self._cache, self._memo, self._decrypt = cache, memo, decrypt
        self._programs: dict[str, object] = {}
        self._made_at: dict[str, float] = {}  # of the outputs that expire

    def outputs(self, builds: Sequence[Build]) -> list[Output | BuildError]:
        """The same Output object comes back for the same inputs, from one load to the next."""
        # Held until the new outputs exist, because a unit knows its output by `id`.
        _expired = [self._memo.expire(build.inputs) for build in builds if self._takes_expiry(build)]
        jobs = {}
        for build in builds:
            if build.inputs not in self._memo and build.inputs not in jobs:
                cached = self._cached(build)
                job = partial(self._memo.get, build.inputs, partial(self._make, build, cached))
                if cached and not (self._decrypt and build.reveal(cached)):
                    job()
                else:
                    jobs[build.inputs] = partial(job, may_hang=True)
        side_by_side(list(jobs.values()))
        return [self._result(build) for build in builds]

    def _takes_expiry(self, build: Build) -> bool:
        """True once for an output that has expired, so that a slow or failed build is not started twice."""
        is_due = time.monotonic() - self._made_at.get(build.inputs, inf) >= CERTIFICATE_CHECK_SECONDS
        return is_due and self._made_at.pop(build.inputs) is not None

    def _result(self, build: Build) -> Output | BuildError:
        try:
            return self._memo.get(build.inputs, partial(self._make, build, None))
        except BuildError as error:
            return error

    def _name(self, build: Build) -> str:
        """The entry in the cache, which another build of the program does not share. Raises BuildError."""
        if build.program not in self._programs:
            found = find_program(build.program).stat()
            self._programs[build.program] = found.st_size, found.st_mtime_ns
        return digest([_CACHE_FORMAT, self._programs[build.program], build.inputs])

    def _cached(self, build: Build) -> Output | None:
        with suppress(BuildError, msgspec.DecodeError):
            return msgspec.json.decode(self._cache.get(self._name(build)) or b"", type=Output)
        return None

    def _make(self, build: Build, output: Output | None) -> Output:
        if output is None:
            name, output = self._name(build), build.run()
            public = [Built(each.obj, each.written_in) for each in output.objects]
            self._cache.put(
                name, msgspec.json.encode(Output(public, output.has_random_values, output.placeholders))
            )
        if self._decrypt and build.expires and output.has_random_values:
            self._made_at[build.inputs] = time.monotonic()
        reveal = build.reveal(output) if self._decrypt else None
        return reveal() if reveal else output
