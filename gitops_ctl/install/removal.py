"""Taking a sync out of a cluster, in an order that is safe to interrupt and to repeat."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from gitops_ctl.api.app_status import KIND as APP_STATUS
from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.api.kinds import BINDING, KINDS
from gitops_ctl.apply import ownership
from gitops_ctl.apply.crds import foreign_groups
from gitops_ctl.apply.writer import Writer
from gitops_ctl.check.workloads import SERVICE_ACCOUNT
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.all_kinds import CHILD_KINDS
from gitops_ctl.controllers.controller import all_of
from gitops_ctl.install.daemon_manifests import DAEMON_OF, EDIT_ROLE, VIEW_ROLE
from gitops_ctl.kube import lease
from gitops_ctl.kube.client import METADATA_LIST
from gitops_ctl.kube.connection import Address
from gitops_ctl.kube.lease import LEASES, Lease
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    DEPLOYMENT,
    POD,
    ROLE,
    ROLE_BINDING,
    SERVICE,
)
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.metadata import finalizers, owner_references
from gitops_ctl.model.nested import dig
from gitops_ctl.runtime.leader_election import (
    CONTROLLERS_LEASE,
    ONCE,
    acquire_unless_daemon,
    first_of,
    keep_or_fail,
    sync_lease_name,
)
from gitops_ctl.status.choice import only_sync, open_writer
from gitops_ctl.sync.cleanup.runner import MANAGER as CLEANUP_MANAGER
from gitops_ctl.sync.cleanup.runner import SITE_KINDS

log = logging.getLogger(__name__)

_DAEMON_KINDS = (
    SERVICE,
    CLUSTER_ROLE_BINDING,
    CLUSTER_ROLE,
    ROLE_BINDING,
    ROLE,
    SERVICE_ACCOUNT,
)
_STOP_SECONDS = 60  # then the removal goes on to the Lease, because a pod on a lost node never stops
_LEASE_SECONDS = 15


async def uninstall(address: Address, settings: Settings, say: Callable[[str], None]) -> None:
    async with open_writer(address, settings) as writer:
        await _Removal(writer, say).run(settings)


class _Removal:
    def __init__(self, writer: Writer, say: Callable[[str], None]) -> None:
        self._writer = writer
        self._say = say

    async def run(self, settings: Settings) -> None:
        present = await self._syncs()
        sync = only_sync(settings, present)
        others = sorted(present - {sync})
        if sync and sync not in present:
            log.warning("this cluster has no sync named %s: looking only for what one left behind", sync)
        if sync:
            await self._stop_daemon(sync)
            if not await self._under_lease(sync_lease_name(sync), lambda: self._remove_sync(sync)):
                raise Fatal(
                    f"a daemon that `install` did not make runs the sync {sync}: stop it, and try again"
                )
        if not others and await self._under_lease(CONTROLLERS_LEASE, self._release_specs):
            self._say(
                "Workloads, specs and namespaces are kept. Deleting the CRDs now removes only the specs:"
            )
            self._say("  kubectl delete crd -l app.kubernetes.io/managed-by=gitops-ctl")
        else:
            rest = ", ".join(others) or "a daemon that is still running"
            self._say(
                f"Workloads are kept. Specs keep their finalizers, since the controllers go on with {rest}; "
                "the last uninstall releases them."
            )

    async def _syncs(self) -> set[str]:
        """The names of the cluster's syncs, including one whose daemon has not yet written its GitSync."""
        records = await self._writer.fetch_all(GIT_SYNC.group_kind)
        daemons = await self._labelled(DEPLOYMENT, DAEMON_OF)
        return {Key.of(obj).name for obj in records} | {
            obj["metadata"]["labels"][DAEMON_OF] for obj in daemons
        }

    async def _stop_daemon(self, sync: str) -> None:
        await self._delete(await self._labelled(DEPLOYMENT, f"{DAEMON_OF}={sync}"))
        deadline, is_announced = time.monotonic() + _STOP_SECONDS, False
        while time.monotonic() < deadline and await self._labelled(POD, f"{DAEMON_OF}={sync}"):
            if not is_announced:
                log.info("waiting for the daemon's pods to stop")
                is_announced = True
            await asyncio.sleep(0.25)

    async def _under_lease(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> bool:
        """Does the work under the Lease, and then deletes the Lease. False if a daemon has it."""
        own_lease = Lease(self._writer.client, name, ONCE, _LEASE_SECONDS)
        if not await acquire_unless_daemon(own_lease, trust_its_clock=False):
            return False
        try:
            await first_of(work(), keep_or_fail(own_lease, "run `gitops-ctl uninstall` again"))
            if obj := await self._writer.fetch(LEASES.group_kind.key(lease.NAMESPACE, name)):
                await self._writer.delete(obj)
        finally:
            await own_lease.release()
        return True

    async def _remove_sync(self, sync: str) -> None:
        for kind in _DAEMON_KINDS:
            await self._delete(await self._labelled(kind, f"{DAEMON_OF}={sync}"))
        await all_of(
            self._writer.annotate(spec, well_known.CLEANUP_BY, None, manager=CLEANUP_MANAGER)
            for spec in await self._all(SITE_KINDS)
            if well_known.annotation(spec, well_known.CLEANUP_BY) == sync
        )
        await all_of(
            self._writer.delete(record)
            for record in await self._writer.fetch_all(APP_STATUS.group_kind)
            if dig(record, "metadata", "labels", well_known.STATUS_OF) == sync
        )
        for record in await self._writer.fetch_all(GIT_SYNC.group_kind, whole=True):
            if Key.of(record).name == sync:
                await self._orphan_documents(
                    sync, map(GroupKind.parse, record.get("status", {}).get("kinds", ()))
                )
                await self._delete([record])  # last: a repeated uninstall needs its list of kinds

    async def _orphan_documents(self, sync: str, kinds: Iterable[GroupKind]) -> None:
        """Leaves the sync's objects unmanaged. The same sync can take them back; another needs --adopt."""
        manager = ownership.sync_manager(sync)

        async def orphan(obj: Object) -> None:
            await self._writer.hand_over(obj, manager, ownership.orphan_manager(manager))

        owned = [obj for obj in await self._all(kinds) if ownership.sync_of(obj) == sync]
        await all_of(map(orphan, owned))
        self._say(f"{'orphaned':<11}declared objects: {len(owned):,}")

    async def _release_specs(self) -> None:
        foreign = await foreign_groups(self._writer)
        ours = {kind: each.finalizer for kind, each in KINDS.items() if kind.group not in foreign}

        def other_owners(obj: Object) -> list[Object]:
            return [
                each for each in owner_references(obj) if ownership.owner_key(each, "").group_kind not in ours
            ]

        async def disown(obj: Object) -> None:
            await self._writer.edit(obj, "ownerReferences", other_owners)

        # Owner references go first: a terminating spec that lost its finalizer would take its children too.
        children = [
            obj
            for obj in await self._all([*CHILD_KINDS, BINDING])
            if other_owners(obj) != owner_references(obj)
        ]
        await all_of(map(disown, children))
        self._say(f"{'removed':<11}owner references: {len(children):,}")
        held = [
            (obj, name)
            for obj in await self._all(ours)
            if (name := ours[Key.of(obj).group_kind]) in finalizers(obj)
        ]
        await all_of(self._writer.remove_finalizer(obj, str(name)) for obj, name in held)
        self._say(f"{'removed':<11}finalizers: {len(held):,}")
        for role in (VIEW_ROLE, EDIT_ROLE):
            await self._delete(filter(None, [await self._writer.fetch(CLUSTER_ROLE.key("", role))]))

    async def _all(self, kinds: Iterable[GroupKind]) -> list[Object]:
        return [obj for found in await asyncio.gather(*map(self._writer.fetch_all, kinds)) for obj in found]

    async def _labelled(self, kind: GroupKind, selector: str) -> list[Object]:
        resource = self._writer.resource(kind)
        items, _ = await self._writer.client.list_all(
            resource.path(), {"labelSelector": selector}, accept=METADATA_LIST
        )
        return list(map(resource.typed, items))

    async def _delete(self, objects: Iterable[Object]) -> None:
        for obj in objects:
            await self._writer.delete(obj)
            self._say(f"{'deleted':<11}{Key.of(obj)}")
