"""What `status` shows, as plain data. Its JSON form is the command's output: add fields, never rename."""

from collections.abc import Iterator

import msgspec


class Node(msgspec.Struct, omit_defaults=True):
    """An object and its descendants. It is ready only if all of them are."""

    object: str
    ready: bool
    message: str = ""
    suspended: str | None = None
    sync: str | None = None  # None for a child, and for a spec that was made by hand
    app: str | None = None  # like `sync`; also None until a release that knows apps has applied it
    children: list["Node"] = []

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def kind(self) -> str:
        return self.object.partition("/")[0]

    @property
    def needs_attention(self) -> bool:
        return not self.ready or any(each.suspended for each in self.walk())


class Tally(msgspec.Struct):
    """How many objects are ready, children included."""

    ready: int = 0
    total: int = 0


class AppStatus(msgspec.Struct, rename="camel"):
    name: str
    state: str  # Synced, Failed, Held, Progressing or Suspended
    ready: bool  # the state is Synced, and the app is healthy
    applied: bool  # `revision` is applied in full
    healthy: bool  # each of its objects is ready
    revision: str  # the last commit that changed the app
    applied_revision: str  # the last such commit that was applied in full, or empty
    objects: Tally
    failed: int = 0
    held: int = 0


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
    held: list[dict[str, str]] = []
    apps: list[AppStatus] = []

    @property
    def message_is_listed(self) -> bool:
        """Whether `message` only repeats the first of `errors` or `held`."""
        return bool((self.reason == "Failed" and self.errors) or (self.reason == "Held" and self.held))


class ClusterStatus(msgspec.Struct):
    ready: bool
    syncs: list[SyncStatus]
    objects: list[Node]
    notes: list[str]
    kinds: dict[str, Tally] = {}
