"""Which image each workload is declared to run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gitops_ctl.api.kinds import BINDING, PROFILE, TARGET
from gitops_ctl.load.snapshot import Snapshot
from gitops_ctl.model.builtin import CRD, DEPLOYMENT
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render import profile
from gitops_ctl.render.release_binding import release_key, target_key, website_key


class Version(NamedTuple):
    workload: Key
    cluster: str | None
    target: str | None
    release: str | None
    images: list[str]


def versions(snapshots: Sequence[Snapshot]) -> list[Version]:
    """Sorted by namespace and name, so that a workload's clusters stand together."""
    found = [version for snapshot in snapshots for version in _declared(snapshot)]
    return sorted(found, key=lambda each: (each.workload.namespace, each.workload.name, each.workload.kind))


def _declared(snapshot: Snapshot) -> Iterator[Version]:
    cluster, bound = snapshot.settings.cluster, _bound_sites(snapshot)
    for key in snapshot.sites:
        # The Deployment also has the containers that a patch adds.
        images = _images(snapshot.objects[DEPLOYMENT.key(key.namespace, key.name)])
        target, release = bound.get(key, (None, None))
        yield Version(key, cluster, target, release, list(dict.fromkeys(images)))
    for key, document in snapshot.documents.items():
        is_plain = key in snapshot.objects and key.group_kind != CRD
        if is_plain and (found := list(dict.fromkeys(_images(document.body.get("spec"))))):
            yield Version(key, cluster, None, None, found)


def _images(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and isinstance(data.get("image"), str):
        yield data["image"]
    if isinstance(data, dict):
        data = [value for key, value in data.items() if key not in ("metadata", "selector", "nodeSelector")]
    for item in data if isinstance(data, list) else ():
        yield from _images(item)


def _bound_sites(snapshot: Snapshot) -> dict[Key, tuple[str, str]]:
    """The Target and the Release of each Website that a binding or a Profile yields."""
    documents = {key: each.body for key, each in snapshot.documents.items()}
    targets: dict[str, list[Object]] = defaultdict(list)
    for key, target in documents.items():
        if key.group_kind == TARGET:
            targets[key.namespace].append(target)
    pairs = [
        (each, documents[target_key(each)]) for key, each in documents.items() if key.group_kind == BINDING
    ]
    pairs += [
        (each, target)
        for key, each in documents.items()
        if key.group_kind == PROFILE
        for target in targets[key.namespace]
        if profile.matches(each, target)
    ]
    return {
        website_key(documents[release_key(holder)], target): (Key.of(target).name, release_key(holder).name)
        for holder, target in pairs
    }
