"""Charts that are built for a newer Kubernetes than the cluster runs."""

import asyncio
import re

from gitops_ctl.api.known_kinds import NEWEST_KUBERNETES, minor
from gitops_ctl.config.settings import SETTINGS_FILE, Settings
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.runtime.errors import Failure

_PATIENCE_SECONDS = 2


async def check_chart_version(client: Client, settings: Settings) -> None:
    """Raises if charts are built for a version that nobody chose, and that is newer than the cluster's."""
    if not settings.kubernetes_version and (mismatch := await _mismatch(client, settings)):
        raise Failure("ChartVersion", mismatch)


async def chart_version_warning(client: Client, snapshot: Snapshot | None) -> str:
    """For a version that is set on purpose, as before an upgrade of the cluster. Empty if all is well."""
    if snapshot is None or not snapshot.settings.kubernetes_version:
        return ""
    if not any(each.asks_for_version for each in snapshot.documents.values()):
        return ""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await _mismatch(client, snapshot.settings)
    except (ApiError, TimeoutError):
        return ""


async def _mismatch(client: Client, settings: Settings) -> str:
    told = await client.get("/version") or {}
    built_for = settings.kubernetes_version or NEWEST_KUBERNETES
    digits = re.match(r"\d+", str(told.get("minor")))  # some providers write "34+"
    if not digits or minor(built_for) <= int(digits[0]):
        return ""
    where = f"under `clusters.{settings.cluster}` in" if settings.cluster else "in"
    return (
        f"charts are built for Kubernetes {built_for}, but the cluster runs 1.{digits[0]}, so they may use "
        f'what it lacks: set `kubernetesVersion: "1.{digits[0]}"` {where} {SETTINGS_FILE}'
    )
