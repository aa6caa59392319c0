"""Turning the annotations by which release 0.1.0 suspended objects into Suspensions, once for each sync."""

import logging
from contextlib import suppress
from functools import partial

from gitops_ctl.api.kinds import KINDS
from gitops_ctl.apply import ownership, suspensions
from gitops_ctl.apply.writer import Writer
from gitops_ctl.controllers.all_kinds import CHILD_KINDS, declared_selector
from gitops_ctl.controllers.owners import sync_behind
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.order import Stage
from gitops_ctl.runtime.workers import Task, Workers

log = logging.getLogger(__name__)

_MIGRATION = "migration"


def schedule_migration(writer: Writer, workers: Workers, sync: Key) -> None:
    workers.register(_MIGRATION, partial(_move_suspensions, writer))
    workers.wake(Task(_MIGRATION, sync), Stage.DEFINITIONS)


async def _move_suspensions(writer: Writer, sync: Key) -> None:
    """If it fails, the annotations go on counting, and the next run tries again."""
    cache = writer.cache
    git_sync = cache.get(sync)
    if git_sync is None or not suspensions.has_annotations_to_move(cache, sync.name):
        return
    declared = set(map(GroupKind.parse, git_sync.get("status", {}).get("kinds", ())))
    try:
        await cache.track(*map(declared_selector, filter(writer.discovery.find, declared)))
        annotated = [
            (obj, reason)
            for kind in {*declared, *CHILD_KINDS}.difference(KINDS)  # members cannot annotate our own kinds
            for obj in cache.of(kind).values()
            if (reason := well_known.own_suspension(obj)) and _is_ours(cache, obj, sync.name)
        ]
        for obj, reason in annotated:
            key = Key.of(obj)
            await writer.create_status_holder(
                suspensions.manifest(suspensions.platform_key(key), key, reason)
            )
        await writer.annotate(git_sync, well_known.SUSPENSIONS_MOVED, "true")
    except ApiError as error:
        log.warning("cannot move the suspensions of release 0.1.0, so they stay as they are: %s", error)
        return
    for obj, _ in annotated:
        with suppress(ApiError):  # the annotation no longer counts
            await writer.annotate(obj, well_known.SUSPENDED, None)


def _is_ours(cache: Cache, obj: Object, sync: str) -> bool:
    """The child of a spec that was made by hand has no sync, so any sync takes care of it."""
    owner = sync_behind(cache, obj)
    return owner == sync or (owner is None and ownership.is_child(obj))
