"""Remembering the Jobs and hooks that have run, so that one which has been removed does not run again."""

from collections.abc import Callable, Set

from gitops_ctl.apply.health import has_failed, has_finished, has_succeeded
from gitops_ctl.apply.plan import applied_digest
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.order.waves import RUNNABLE
from gitops_ctl.runtime.errors import Failure, Retry

TTL = "ttlSecondsAfterFinished"
_FAILED = ":failed"
_KINDS = {kind.kind: kind for kind in RUNNABLE}


class Jobs:
    """A Job with a TTL is remembered from its start. One that others wait for is, from its success."""

    def __init__(self) -> None:
        self.started: dict[str, str] = {}  # the digest that each ran with, and whether it failed
        self._followed: Set[Key] = set()

    def recall(self, started: dict[str, str]) -> None:
        self.started = dict(started)

    def follow(self, keys: Set[Key]) -> None:
        self._followed = keys

    def keys(self) -> list[Key]:
        return [_KINDS[kind].key(*rest) for kind, *rest in (name.split("/") for name in self.started)]

    def note_applied(self, job: Object, live: Object | None) -> None:
        key = Key.of(job)
        # The TTL may come from a policy, and be so short that the Job has gone already.
        if key not in self._followed and TTL in (live or job)["spec"] and not self.has_run(job):
            self.started[str(key)] = str(applied_digest(job))
        self.notice(None, live)

    def notice(self, old: Object | None, new: Object | None) -> None:
        if new is None:
            if old and not has_finished(old):
                self.started.pop(str(Key.of(old)), None)  # someone deleted it, not its TTL
            return
        key = Key.of(new)
        if has_failed(new) and (self.has_run(new) or (key in self._followed and TTL in new["spec"])):
            self.started[str(key)] = f"{applied_digest(new)}{_FAILED}"
        elif key in self._followed and has_succeeded(new):
            self.started[str(key)] = str(applied_digest(new))
        elif key in self._followed and not self.has_run(new):
            self.started.pop(str(key), None)  # after a revert, the run before this one is due again

    def has_expired(self, job: Object, live: Object | None) -> bool:
        """Whether it ran as it is declared now, and has been removed since. Raises if that run failed."""
        is_gone = live is None or (is_terminating(live) and has_finished(live))
        if is_gone and self.started.get(str(Key.of(job))) == f"{applied_digest(job)}{_FAILED}":
            message = "it failed, and its TTL removed it; change it to run it again"
            raise Failure("JobFailed", message, Retry.NEVER)
        return is_gone and self.has_run(job)

    def keep_only(self, is_wanted: Callable[[Key], bool]) -> None:
        """Forgets the others, so that a Job which leaves Git and comes back runs again."""
        self.started = {str(key): self.started[str(key)] for key in self.keys() if is_wanted(key)}

    def has_run(self, job: Object) -> bool:
        return self.started.get(str(Key.of(job)), "").removesuffix(_FAILED) == applied_digest(job)
