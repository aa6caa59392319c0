"""What a daemon can do before it has ever read gitops.yaml, and so knows neither a commit nor its name."""

from gitops_ctl.api.git_sync import KIND as GIT_SYNC
from gitops_ctl.apply import crds
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.all_kinds import BUILT_IN_SELECTORS
from gitops_ctl.controllers.manager import ControllerManager
from gitops_ctl.daemon.leases import check_watches, run_controllers
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.connection import open_cache
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.kube.informer import Selector
from gitops_ctl.kube.lease import Lease
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig
from gitops_ctl.runtime.events import EventStream
from gitops_ctl.runtime.leader_election import CONTROLLERS_LEASE, DAEMON, first_of
from gitops_ctl.runtime.workers import Workers


async def recorded_settings(
    client: Client, discovery: Discovery, source: str, cluster: str | None
) -> Settings | None:
    """The name of the one sync that has followed this source in this cluster."""
    resource = discovery.find(GIT_SYNC.group_kind)
    git_syncs, _ = await client.list_all(resource.path(), {}) if resource else ([], "")
    names = [
        each["metadata"]["name"]
        for each in git_syncs
        if (dig(each, "status", "source"), dig(each, "status", "cluster")) == (source, cluster)
    ]
    return Settings(name=names[0], cluster=cluster) if len(names) == 1 else None


async def run_only_controllers(
    client: Client, discovery: Discovery, lease_seconds: float, audience: EventStream
) -> None:
    """Serves the specs that are in the cluster. It installs no CRD: this may be the wrong cluster."""
    lease, events = Lease(client, CONTROLLERS_LEASE, DAEMON, lease_seconds), EventStream(audience)
    try:
        async with open_cache(client, discovery) as cache:
            writer = Writer(client.writing_while(lease.held), discovery, cache)
            workers = Workers(events, forever=True)
            manager = ControllerManager(writer, workers, events, _objection_to_replacing)
            kinds = crds.installable(await crds.foreign_groups(writer))
            await cache.track(*BUILT_IN_SELECTORS, *(Selector(kind.group_kind) for kind in kinds))
            cache.follow()
            await first_of(run_controllers(manager, lease), workers.queue.run(), check_watches(cache))
    finally:
        await lease.release()


async def _objection_to_replacing(obj: Object) -> str:
    return "the daemon replaces nothing until it has read a commit"
