"""Noticing that charts are built for a newer Kubernetes than the cluster runs."""

import asyncio
import re

from gitops_ctl.api.known_kinds import NEWEST_KUBERNETES, minor
from gitops_ctl.config.settings import SETTINGS_FILE
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.load.helm_chart import HELM_CHART
from gitops_ctl.load.snapshot import Snapshot

_PATIENCE_SECONDS = 2
_CHART = f"{HELM_CHART.kind}/"


async def chart_version_warning(client: Client, snapshot: Snapshot | None) -> str:
    """Empty if all is well, and also if the server does not tell its version."""
    if snapshot is None or not any(each.source.startswith(_CHART) for each in snapshot.documents.values()):
        return ""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            told = await client.get("/version") or {}
    except (ApiError, TimeoutError):
        return ""
    settings = snapshot.settings
    built_for = settings.kubernetes_version or NEWEST_KUBERNETES
    digits = re.match(r"\d+", str(told.get("minor")))  # some providers write "34+"
    if not digits or minor(built_for) <= int(digits[0]):
        return ""
    where = f"under `clusters.{settings.cluster}` in" if settings.cluster else "in"
    return (
        f"charts are built for Kubernetes {built_for}, but the cluster runs 1.{digits[0]}, so they may use "
        f'what it lacks: set `kubernetesVersion: "1.{digits[0]}"` {where} {SETTINGS_FILE}'
    )
