"""What `status` and the web view show. Its JSON form is the command's output: add fields, never rename."""

from collections.abc import Iterator

import msgspec

from gitops_ctl.model.identity import Key
from gitops_ctl.status.reasons import Reason


class Addition(msgspec.Struct):
    """A field with a value that Git does not declare, and who wrote that."""

    path: str
    manager: str


class Node(msgspec.Struct, omit_defaults=True, rename="camel"):
    """An object and its descendants. It is ready only if all of them are."""

    object: str
    ready: bool
    message: str = ""
    suspended: str | None = None
    sync: str | None = None  # None for a child, and for a spec that was made by hand
    app: str | None = None  # like `sync`; also None until a release that knows apps has applied it
    children: list["Node"] = []
    group: str = ""
    stalled: bool = False  # it, or a descendant, will not get ready without a change
    with_team: bool = False  # it is suspended by `suspend -n`, with all of its team's objects
    missing: bool = False  # a child that its spec should have, and that does not exist
    owner: str = ""  # the spec that it comes from, if that is not in the tree
    images: list[str] = []
    additions: list[Addition] = []
    pods: list["Node"] = []  # of a workload that is not ready: its pods that are not

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def kind(self) -> str:
        return self.object.partition("/")[0]

    @property
    def key(self) -> Key:
        kind, *namespace, name = self.object.split("/")
        return Key(self.group, kind, "".join(namespace), name)

    @property
    def needs_attention(self) -> bool:
        return not self.ready or any(each.suspended for each in self.walk())


class Tally(msgspec.Struct):
    """How many objects are ready, children included."""

    ready: int = 0
    total: int = 0


class Issue(msgspec.Struct, omit_defaults=True):
    """An error, a change that waits, or a suspension."""

    message: str = ""
    object: str = ""
    position: str = ""  # file:line:column
    app: str = ""  # empty if it concerns the whole sync
    waits_for: str = msgspec.field(default="", name="for")

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.position, self.object, self.message]))


class Hold(msgspec.Struct):
    object: str = ""
    reason: str = ""
    approval: str = ""  # the `prune.allow` entry that releases it, if any
    code: str = ""
    app: str = ""


class AppStatus(msgspec.Struct, rename="camel"):
    name: str
    state: str  # a Reason that a sync stores
    ready: bool  # the state is Synced, and the app is healthy
    applied: bool  # `revision` is applied in full
    healthy: bool  # each of its objects exists and is ready
    revision: str  # the last commit that changed the app
    applied_revision: str  # the last such commit that was applied in full, or empty
    objects: Tally  # the total includes `missing`
    failed: int = 0
    held: int = 0
    missing: int = 0  # declared objects that are not in the cluster
    stalled: bool = False
    subject: str = ""  # of `revision`, if the app's history was read
    author: str = ""


class SyncStatus(msgspec.Struct, rename="camel"):
    name: str
    ready: bool
    reason: str
    message: str
    daemon: str | None  # the host that runs it; empty if none does, and None if Leases cannot be read
    source: str = ""
    cluster: str | None = None
    revision: str = ""
    attempted_revision: str = ""
    suspended: str | None = None
    counts: dict[str, int] = {}
    errors: list[str] = []
    held: list[Hold] = []
    apps: list[AppStatus] = []
    failures: list[Issue] = []  # `errors`, each split into its position, object and message
    waiting: list[Issue] = []
    suspensions: list[Issue] = []  # those that the objects in the tree do not show
    missing: int = 0  # declared objects that are not in the cluster

    @property
    def message_is_listed(self) -> bool:
        """Whether `message` only repeats the first of `errors` or `held`."""
        return bool(
            (self.reason == Reason.FAILED and self.errors) or (self.reason == Reason.HELD and self.held)
        )


class ClusterStatus(msgspec.Struct):
    ready: bool
    syncs: list[SyncStatus]
    objects: list[Node]
    notes: list[str]
    kinds: dict[str, Tally] = {}
    namespace: str = ""  # if only this one was read
    narrowed: bool = False  # to a namespace, an app or an object
