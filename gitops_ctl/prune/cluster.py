"""What the pruning policy needs to know of a cluster, without a request."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from gitops_ctl.apply.health import Health
from gitops_ctl.model.deletion import is_kept
from gitops_ctl.model.identity import Key, Object


class Cluster(Protocol):
    """The objects in a cluster after a commit's applies: a sync's cache, or what `diff` expects there."""

    @property
    def is_forecast(self) -> bool:
        """Whether to assume that what the cluster does in its own time, such as starting pods, succeeds."""

    def get(self, key: Key) -> Object | None: ...

    def app_of(self, obj: Object) -> str:
        """The app that last declared the object. Empty if that is not known."""

    def suspension(self, obj: Object) -> str | None: ...

    def health(self, key: Key) -> Health: ...

    def created_at(self, key: Key) -> str:
        """Text that sorts objects from the oldest to the newest. One that does not exist yet comes last."""

    def parents(self, obj: Object) -> Sequence[Key]:
        """The specs that the object is a child of."""

    def children(self, obj: Object, is_going: Callable[[Object], bool]) -> Iterable[Object]:
        """The children that deleting this spec would delete, given which other specs are going."""

    def specs_in(self, namespace: str) -> Iterable[Object]: ...


def descendants(cluster: Cluster, obj: Object, is_going: Callable[[Object], bool]) -> Iterator[Object]:
    """The children at every level that deleting this spec would delete."""
    for child in cluster.children(obj, is_going):
        if not is_kept(child):
            yield child
            yield from descendants(cluster, child, is_going)
