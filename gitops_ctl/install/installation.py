"""From a repo to its daemon's manifests, printed or applied."""

import logging
from collections.abc import Collection, Set
from pathlib import Path

from gitops_ctl.api.crd import crd
from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.api.known_kinds import NAMESPACED
from gitops_ctl.apply import crds
from gitops_ctl.apply.applier import Applier
from gitops_ctl.apply.plan import Claim, with_digest
from gitops_ctl.apply.writer import Writer
from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.diff.permissions import (
    MANAGE,
    Permission,
    Plurals,
    declared_plurals,
    extra_permissions,
    plural,
)
from gitops_ctl.git.remote import open_source
from gitops_ctl.git.tree import Tree, WorkingTree
from gitops_ctl.install import daemon_manifests, permissions
from gitops_ctl.install.daemon_options import DEFAULT_NAMESPACE, DaemonOptions
from gitops_ctl.install.dropped_options import refuse_forgotten
from gitops_ctl.kube.connection import Address
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import CLUSTER_ROLE, NAMESPACE, SECRET
from gitops_ctl.model.changes import Change
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.runtime.errors import ReconcileError
from gitops_ctl.status.choice import open_writer
from gitops_ctl.status.cluster_check import check_cluster
from gitops_ctl.sync.commit import settings_for_sync
from gitops_ctl.sync.reporting.summary import Tally

log = logging.getLogger(__name__)

_MANAGER = "gitops-ctl-install"


def read_repo(root: Path, daemon: DaemonOptions) -> Snapshot:
    """Loads the checkout, or else `--repo`. From a checkout, a new kind can be granted before its merge."""
    if (root / SETTINGS_FILE).exists():
        return _read(WorkingTree(root), str(root), daemon)
    with open_source(root, daemon.repo, daemon.ref) as source:
        return _read(source.latest(), source.description, daemon)


def _read(tree: Tree, description: str, daemon: DaemonOptions) -> Snapshot:
    settings = settings_for_sync(tree, daemon.cluster)
    snapshot = Loader(daemon.cluster).load(tree)
    if errors := [each for each in snapshot.diagnostics if each.severity == "error" and each.blocks_sync]:
        raise Fatal(f"cannot work out the permissions while the repo has errors, such as {errors[0]}")
    log.info("the sync %s, with permissions for the kinds in %s", settings.name, description)
    if not daemon.age_secret and any(each.ciphertext for each in snapshot.documents.values()):
        log.warning("the repo has encrypted Secrets: for an age key, pass --age-secret")
    if any(key.group_kind == CLUSTER_ROLE for key in snapshot.documents):
        log.warning("the repo declares ClusterRoles, so the daemon may give them any rules")
    return snapshot


def printable(snapshot: Snapshot, daemon: DaemonOptions) -> list[Object]:
    # Only the default namespace is printed: kubectl would overwrite the labels of one that has other uses.
    is_ours = daemon.namespace == DEFAULT_NAMESPACE
    if not is_ours:
        log.info("the namespace %s is not in these manifests: create it first", daemon.namespace)
    return [
        *map(crd, ALL_KINDS.values()),
        *[daemon_manifests.daemon_namespace(daemon.namespace)] * is_ours,
        *_objects(snapshot, daemon, set(), {}),
    ]


async def install(
    address: Address, snapshot: Snapshot, daemon: DaemonOptions, drops: Collection[str]
) -> list[Change]:
    tally = Tally()
    async with open_writer(address, snapshot.settings) as writer:
        _, recorded = await check_cluster(writer.client, snapshot.settings)
        await refuse_forgotten(writer, str(snapshot.settings.name), daemon, drops)
        # The daemon also needs the kinds that have left Git, until their objects are pruned.
        unpruned = set(map(GroupKind.parse, recorded.get("kinds", ())))
        objects = _objects(
            snapshot, daemon, unpruned, {each.group_kind: each.plural for each in writer.discovery}
        )
        if not await writer.fetch(NAMESPACE.key("", daemon.namespace)):
            objects.insert(0, daemon_manifests.daemon_namespace(daemon.namespace))
        try:
            await _install_crds(writer)
            applier = Applier(writer, tally.note, _replacement_refusal)
            await applier.apply(list(map(with_digest, objects)), Claim(_MANAGER, adopt=True))
        except ReconcileError as error:
            raise Fatal(str(error)) from error
        for name in filter(None, daemon.secrets.values()):
            if not await writer.fetch(key := SECRET.key(daemon.namespace, name), metadata_only=True):
                log.warning("the daemon's pods will not start until %s exists", key)
    return list(tally.changes.values())


async def _install_crds(writer: Writer) -> None:
    foreign = await crds.foreign_groups(writer)
    await crds.install(writer, crds.installable(foreign))


async def _replacement_refusal(_: Object) -> str:
    return "run `gitops-ctl uninstall` first"


def _objects(
    snapshot: Snapshot, daemon: DaemonOptions, unpruned: Set[GroupKind], served: Plurals
) -> list[Object]:
    sync, plurals = str(snapshot.settings.name), {**served, **declared_plurals(snapshot)}
    extra = extra_permissions(snapshot).keys()
    for kind in sorted({each.kind for each in extra} - plurals.keys() - NAMESPACED.keys()):
        log.warning("the CRD of %s is unknown: assuming the plural %s", kind, plural(kind, {}))
    rules = permissions.cluster_rules(sync, extra | {Permission(MANAGE, kind) for kind in unpruned}, plurals)
    return [
        daemon_manifests.view_role(),
        daemon_manifests.edit_role(),
        *daemon_manifests.daemon_objects(sync, daemon, rules),
    ]
