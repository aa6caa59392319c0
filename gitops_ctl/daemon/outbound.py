"""Everything that a leading daemon tells the world outside the cluster."""

from contextlib import suppress
from functools import partial

from gitops_ctl.config.settings import Settings
from gitops_ctl.controllers.pods import pod_problem
from gitops_ctl.daemon.channels import Channels
from gitops_ctl.daemon.commit_statuses import CommitStatuses
from gitops_ctl.daemon.forges import forge_from_environment
from gitops_ctl.daemon.metrics import Metrics
from gitops_ctl.daemon.notifications import Notifier
from gitops_ctl.daemon.sent_log import SentLog
from gitops_ctl.kube.cache import Cache
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.identity import Key
from gitops_ctl.status.cluster_check import git_sync_path
from gitops_ctl.sync.components import Components
from gitops_ctl.sync.reconciler import CommitTaken
from gitops_ctl.sync.records.reports import AppsReported, DriftRepaired


class Outbound:
    def __init__(self, repo_url: str | None) -> None:
        """Reads the environment, and raises Fatal if it is unusable."""
        self._channels = Channels()
        self._forge = forge_from_environment(repo_url)

    def attach(
        self, client: Client, settings: Settings, parts: Components, metrics: Metrics
    ) -> list[Notifier | CommitStatuses]:
        """Call with the cache filled, before the first commit is taken. Returns what to run in this term."""
        sent = SentLog(client, git_sync_path(settings), parts.cache.get(parts.sync.key))
        place = "/".join(filter(None, (settings.name, settings.cluster)))
        notifier = Notifier(
            self._channels,
            sent,
            place,
            metrics.count_notification,
            partial(_pod_problem, client, parts.cache),
        )
        parts.events.subscribe(AppsReported, lambda reported: notifier.note_apps(reported.apps))
        parts.events.subscribe(DriftRepaired, lambda repaired: notifier.note_drift(*repaired))
        if self._forge is None:
            return [notifier]
        statuses = CommitStatuses(self._forge, sent, f"gitops-ctl/{place}", metrics.count_commit_status)
        parts.events.subscribe(CommitTaken, lambda taken: statuses.note_commit(taken.commit.revision))
        parts.events.subscribe(AppsReported, lambda reported: statuses.note_apps(*reported))
        return [notifier, statuses]


async def _pod_problem(client: Client, cache: Cache, key: Key) -> str:
    """A Website's own message has its pod's cause already."""
    with suppress(ApiError):
        if key.group in ("apps", "batch") and (workload := cache.get(key)) and "selector" in workload["spec"]:
            return await pod_problem(client, workload)
    return ""
