"""Whether a source is being installed or upgraded, which decides the Helm hooks that run."""

import asyncio
from collections.abc import Callable
from itertools import islice

from gitops_ctl.api.order import stage_of
from gitops_ctl.apply.writer import Writer
from gitops_ctl.model.identity import Key
from gitops_ctl.model.order import Stage
from gitops_ctl.order.graph import DependencyGraph, Source
from gitops_ctl.order.waves import Operation
from gitops_ctl.sync.store import GitSyncStore

_MOST_LOOKED_FOR = 10


class Operations:
    """An install lasts until all of the source is applied, however many commits that takes."""

    def __init__(self, writer: Writer, store: GitSyncStore) -> None:
        self._writer = writer
        self._store = store
        self._locks: dict[str, asyncio.Lock] = {}

    async def of(self, source: Source, version: str, graph: DependencyGraph) -> Operation:
        async with self._locks.setdefault(source.name, asyncio.Lock()):
            run = self._store.hook_runs.get(source.name)
            if run is None or run["version"] != version:
                is_install = (
                    run["install"] and not run["done"] if run else not await self._exists(source, graph)
                )
                run = {"version": version, "install": is_install, "done": False}
                # Stored before the first write, or after a crash half an install would look like an upgrade.
                await self._store.note_hook_run(source.name, run, at_once=is_install)
        return Operation.INSTALL if run["install"] else Operation.UPGRADE

    def note_progress(self, source: Source, version: str, is_applied: Callable[[Key], bool]) -> None:
        run = self._store.hook_runs.get(source.name)
        if run and not run["done"] and run["version"] == version and all(map(is_applied, source.members)):
            run["done"] = True

    async def _exists(self, source: Source, graph: DependencyGraph) -> bool:
        """Whether it runs already, as it does when it moves in from Helm or gains its first hook."""
        keys = (
            key
            for key in sorted(source.members, key=lambda key: stage_of(key) != Stage.WORKLOADS)
            if key not in graph.hooks
            and stage_of(key) > Stage.NAMESPACES
            and self._writer.discovery.find(key.group_kind)
        )
        found = (self._writer.fetch(key, metadata_only=True) for key in islice(keys, _MOST_LOOKED_FOR))
        return any(await asyncio.gather(*found))
