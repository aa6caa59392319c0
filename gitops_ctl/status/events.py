"""An object's Kubernetes Events."""

import msgspec

from gitops_ctl.model.identity import Object
from gitops_ctl.model.metadata import uid
from gitops_ctl.model.redaction import masked_for
from gitops_ctl.status.queries import Queries


class Event(msgspec.Struct):
    warning: bool
    reason: str
    message: str
    count: int
    time: str  # when it last happened


async def events_of(queries: Queries, obj: Object) -> list[Event]:
    """The newest first. Kubernetes keeps the Events of a cluster-scoped object in `default`."""
    path = f"/api/v1/namespaces/{obj['metadata'].get('namespace', 'default')}/events"
    found = await queries.list(path, fieldSelector=f"involvedObject.uid={uid(obj)}")
    return sorted((_event(each, obj) for each in reversed(found)), key=lambda event: event.time, reverse=True)


def _event(event: Object, about: Object) -> Event:
    series = event.get("series") or {}  # events.k8s.io counts repeats here, and the core API beside it
    return Event(
        event.get("type") == "Warning",
        event.get("reason", ""),
        masked_for(event.get("message", ""), about),
        series.get("count") or event.get("count") or 1,
        series.get("lastObservedTime")
        or event.get("lastTimestamp")
        or event["metadata"]["creationTimestamp"],
    )
