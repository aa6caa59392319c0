"""How one run of `sync` is to behave, as its command line says."""

from dataclasses import dataclass

from gitops_ctl.sync.cleanup.hook import Hook


@dataclass(frozen=True)
class Options:
    source: str = ""  # where the commits come from, safe to show
    adopt: bool = False
    hook: Hook | None = None
    lease_seconds: float = 15
    forever: bool = False
    ref_given: bool = False  # so an older commit is a rollback, and no stale checkout
    move_from: str | None = None  # the revision that a commit of another repo may replace
