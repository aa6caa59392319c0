"""A workload that is renamed or moved keeps running until the one that replaces it is ready."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gitops_ctl.api.kinds import WEBSITE
from gitops_ctl.api.website import HTTP_ROUTE, INGRESS
from gitops_ctl.check.workloads import containers, items, pod_spec, uses
from gitops_ctl.model.builtin import DEPLOYMENT, SERVICE, VOLUME_CLAIM
from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.nested import dig
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.cluster import Cluster
from gitops_ctl.prune.departures import Departures
from gitops_ctl.prune.holds import Hold, few_of
from gitops_ctl.prune.intent import Intent
from gitops_ctl.prune.updates import claims_of

_CARRY_TRAFFIC = (SERVICE, INGRESS, HTTP_ROUTE)
_SHARED_MODES = ("ReadWriteMany", "ReadOnlyMany")
_CRON_JOB = GroupKind("batch", "CronJob")  # it serves nothing, and beside its successor would run twice


class Successors:
    """Git does not say which new workload replaces which old one, so any new one of the same app may."""

    def __init__(self, departures: Departures, intent: Intent, cluster: Cluster, baseline: Baseline) -> None:
        self._departures = departures
        self._intent = intent
        self._cluster = cluster
        self._baseline = baseline
        self._needs: dict[Key, set[str]] = {}

    def holds(self, candidates: Sequence[Key]) -> Iterator[tuple[Key, Hold]]:
        departures = self._departures
        serving = [key for key in candidates if any(map(self._may_serve, departures.workloads(key)))]
        by_app: dict[str, set[Key]] = defaultdict(set)
        by_name: dict[str, set[Key]] = defaultdict(set)
        by_namespace: dict[str, set[Key]] = defaultdict(set)
        for key in self._starting() if serving else ():
            by_app[self._intent.workloads[key]].add(key)
            by_name[key.name].add(key)
            by_namespace[key.namespace].add(key)

        holds: dict[tuple[str, str], Hold] = {}  # by app and namespace
        of_app = {app: self._hold(keys) for app, keys in by_app.items()}
        for key in serving:
            app, stopping = departures.apps[key], departures.workloads(key)
            moved = {each for old in stopping for each in by_name.get(old.name, ())}
            if app not in self._intent.snapshot.apps:  # the app may have been renamed too
                moved |= {each for old in stopping for each in by_namespace.get(old.namespace, ())}
            if hold := self._hold(moved) if moved else of_app.get(app):
                holds[app, key.namespace] = hold
                yield key, self._contention(stopping, hold.awaits) or hold
        for key in candidates:
            if key.group_kind in _CARRY_TRAFFIC and (
                hold := holds.get((departures.apps[key], key.namespace))
            ):
                yield key, hold

    def _contention(self, old: set[Key], successors: tuple[Key, ...]) -> Hold | None:
        """A successor may be unable to start beside the old workload. Only a person can accept that gap."""
        used = {each for key in old for each in self._exclusive_needs(key)}
        for key in successors if used else ():
            if shared := sorted(used & self._exclusive_needs(key)):
                reason = f"{key} may replace it, and may not start while both need {few_of(shared)}"
                return Hold(reason, HoldCode.SUCCESSOR_NOT_READY, awaits=successors)
        return None

    def _exclusive_needs(self, workload: Key) -> set[str]:
        """The host ports and claims of a workload's pods that a second pod may be unable to have."""
        if workload not in self._needs:
            key = (
                DEPLOYMENT.key(workload.namespace, workload.name)
                if workload.group_kind == WEBSITE
                else workload
            )
            obj = self._intent.snapshot.objects.get(key) or self._cluster.get(key) or {}
            self._needs[workload] = {
                *_host_ports(key, obj),
                *map(str, filter(self._is_exclusive, _claims(key, obj))),
            }
        return self._needs[workload]

    def _is_exclusive(self, claim: Key) -> bool:
        """Also true of a claim that is not in Git, whose modes are unknown."""
        return not any(
            mode in _SHARED_MODES for _, mode in items(self._cluster.get(claim), "spec", "accessModes")
        )

    def _may_serve(self, workload: Key) -> bool:
        """A workload whose rollout has stalled with no ready pod has nothing to hand over."""
        has_pods = dig(self._cluster.get(workload), "status", "readyReplicas")
        return workload.group_kind != _CRON_JOB and bool(
            has_pods or not self._cluster.health(workload).stalled
        )

    def _starting(self) -> list[Key]:
        """The new workloads that are not ready.

        The baseline tells only how many of an app's workloads are new, so they are taken to be its newest.
        """
        workloads, new = self._intent.workloads, self._departures.new_workloads()
        awaited = {name for record in self._baseline.apps.values() for name in record.successors}
        keys = {key for key in workloads if str(key) in awaited} if awaited else set()
        created: dict[str, dict[Key, str]] = defaultdict(dict)
        for key, app in workloads.items():
            if app in new:
                created[app][key] = self._cluster.created_at(key)
        for app, times in created.items():
            since = sorted(times.values())[-new[app]]
            keys |= {key for key, time in times.items() if time >= since}
        return [key for key in keys if key.group_kind != _CRON_JOB and not self._cluster.health(key).ready]

    def _hold(self, successors: set[Key]) -> Hold:
        awaits = tuple(sorted(successors))
        can_recover = not all(self._cluster.health(key).stalled for key in awaits)
        reason = f"it stays until {few_of(map(str, awaits))}, which may replace it, is ready"
        # An approval that was given for another hold, such as a mass deletion, must not end this wait.
        return Hold(
            reason, HoldCode.SUCCESSOR_NOT_READY, approvable=False, temporary=can_recover, awaits=awaits
        )


def _claims(key: Key, workload: Object) -> list[Key]:
    mounted = [use.key for use in uses(key, workload) if use.key.group_kind == VOLUME_CLAIM]
    return [*mounted, *claims_of(workload)] if workload else []


def _host_ports(key: Key, workload: Object) -> Iterator[str]:
    _, pod = pod_spec(key, workload) or ((), {})
    for _, container in containers(pod):
        for _, port in items(container, "ports"):
            if number := dig(port, "containerPort" if pod.get("hostNetwork") else "hostPort"):
                yield f"host port {number}"
