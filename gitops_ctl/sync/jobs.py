"""Remembering the Jobs that have run, so that one which its TTL removed does not run again."""

from collections.abc import Callable

from gitops_ctl.apply.health import condition, has_finished
from gitops_ctl.apply.plan import applied_digest
from gitops_ctl.model.builtin import JOB
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.model.metadata import is_terminating
from gitops_ctl.runtime.errors import Failure, Retry

_FAILED = ":failed"


class Jobs:
    def __init__(self) -> None:
        self.started: dict[str, str] = {}  # the digest that each Job ran with, and whether it failed

    def recall(self, started: dict[str, str]) -> None:
        self.started = dict(started)

    def note_applied(self, job: Object, live: Object | None) -> None:
        name = str(Key.of(job))
        # The TTL may come from a policy, and be so short that the Job has gone already.
        if "ttlSecondsAfterFinished" in (live or job)["spec"] and not self._has_run(job):
            self.started[name] = str(applied_digest(job))
        self.notice(None, live)

    def notice(self, old: Object | None, new: Object | None) -> None:
        if new and self._has_run(new) and condition(new, "Failed").get("status") == "True":
            self.started[str(Key.of(new))] = f"{applied_digest(new)}{_FAILED}"
        elif old and new is None and not has_finished(old):
            self.started.pop(str(Key.of(old)), None)  # someone deleted it, not its TTL

    def has_expired(self, job: Object, live: Object | None) -> bool:
        """Whether it ran as it is declared now, and its TTL has removed it. Raises if that run failed."""
        is_gone = live is None or (is_terminating(live) and has_finished(live))
        if is_gone and self.started.get(str(Key.of(job))) == f"{applied_digest(job)}{_FAILED}":
            raise Failure(
                "JobFailed", "it failed, and its TTL removed it; change it to run it again", Retry.NEVER
            )
        return is_gone and self._has_run(job)

    def keep_only(self, is_wanted: Callable[[Key], bool]) -> None:
        """Forgets the others, so that a Job which leaves Git and comes back runs again."""
        self.started = {
            name: run for name, run in self.started.items() if is_wanted(JOB.key(*name.split("/")[1:]))
        }

    def _has_run(self, job: Object) -> bool:
        return self.started.get(str(Key.of(job)), "").removesuffix(_FAILED) == applied_digest(job)
