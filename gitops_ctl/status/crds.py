"""Reads the CRDs of some kinds from a cluster."""

import logging
from collections.abc import Set

from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.connection import Address, connect, describe
from gitops_ctl.model.identity import GroupKind, Object
from gitops_ctl.status.choice import discover

log = logging.getLogger(__name__)

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


async def fetch_crds(address: Address, settings: Settings, kinds: Set[GroupKind]) -> dict[GroupKind, Object]:
    """Leaves out a kind that the cluster lacks, or that an aggregated API serves."""
    async with connect(address) as client:
        log.info("using %s", describe(client))
        served = {
            each.group_kind: each for each in await discover(client, settings) if each.group_kind in kinds
        }
        found = {
            kind: await client.get(f"{_CRDS}/{each.plural}.{kind.group}") for kind, each in served.items()
        }
    return {kind: crd for kind, crd in found.items() if crd}
