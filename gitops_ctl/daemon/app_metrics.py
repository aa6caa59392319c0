"""Each app's gauges, read from the latest reports when Prometheus asks."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gitops_ctl.api.app_status import Outcome
from gitops_ctl.sync.records.reports import AppReport

_COUNTS = {
    "failed": "Objects and files of the app that are in error.",
    "held": "Deletions of the app that wait for a person.",
    "waiting": "Changes of the app that wait for a dependency, or for a suspension to end.",
    "unready": "Objects of the app that are not ready, the stalled ones included.",
    "stalled": "Objects of the app that will not become ready by waiting, such as a stuck rollout.",
    "suspended": "Objects of the app that are suspended.",
}


class AppCollector(Collector):
    def __init__(self, latest: Callable[[], tuple[str, Mapping[str, AppReport]]]) -> None:
        """`latest` gives the sync's name and its apps, and no apps while this process does not lead."""
        self._latest = latest

    def collect(self) -> Iterator[GaugeMetricFamily]:
        meaning = "1 if the app's last commit is applied in full and all of its objects are ready."
        yield self._gauge("healthy", meaning, _is_healthy)
        for name, meaning in _COUNTS.items():
            yield self._gauge(f"{name}_objects", meaning, partial(_count, name))

    def _gauge(self, name: str, meaning: str, value: Callable[[AppReport], int]) -> GaugeMetricFamily:
        family = GaugeMetricFamily(f"gitops_ctl_app_{name}", meaning, labels=("sync", "app"))
        sync, apps = self._latest()
        for app in apps.values():
            if app.name:
                family.add_metric((sync, app.name), int(value(app)))
        return family


def _is_healthy(app: AppReport) -> bool:
    return app.outcome is Outcome.HEALTHY and not _count("unready", app)


def _count(name: str, app: AppReport) -> int:
    return app.counts.get(name, 0)
