"""What the controllers are given to work with."""

from collections.abc import Callable
from dataclasses import dataclass

from gitops_ctl.apply.applier import Applier
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.releases.index import ReleaseIndex
from gitops_ctl.kube.cache import Cache
from gitops_ctl.model.changes import Change
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import Stage


@dataclass(frozen=True)
class ControllerContext:
    cache: Cache
    writer: Writer
    applier: Applier
    releases: ReleaseIndex
    publish: Callable[[Change], None]
    adopting_sync: str | None  # the sync, if any, whose specs may take over objects that exist
    may_adopt: Callable[[Key], bool]  # false for a child that its limited app may not take over
    wake_later: Callable[[Key, float], None]  # reconciles a spec again in so many seconds
    step_aside: Callable[[], None]  # the present task is slow: others need not wait for it
    requeue: Callable[[Key, Stage], None]  # reconciles a spec again in a later stage
