"""AppStatus: what a sync tells the readers of one namespace about one app."""

import re
from enum import StrEnum
from typing import Annotated

import msgspec

from gitops_ctl.api.definition import doc
from gitops_ctl.api.kind import Column, RecordKind
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key, Object, digest

MOST_COMMITS = MOST_ISSUES = 20
MOST_CHANGES = 10


class Outcome(StrEnum):
    """How a commit has fared, the worst first. Only a daemon goes on from Applied to Stalled or Healthy."""

    FAILED = "Failed"
    STALLED = "Stalled"
    HELD = "Held"
    SUSPENDED = "Suspended"
    WAITING = "Waiting"
    APPLIED = "Applied"
    HEALTHY = "Healthy"
    SUPERSEDED = "Superseded"  # in a history: taken up together with a later commit

    @property
    def is_trouble(self) -> bool:
        """Whether it takes a person to go on."""
        return rank(self) <= rank(Outcome.HELD)


_RANKS: dict[str, int] = {outcome: place for place, outcome in enumerate(Outcome)}


def rank(outcome: str) -> int:
    """Lower is worse. An outcome that only a later release knows ranks as Applied."""
    return _RANKS.get(outcome, _RANKS[Outcome.APPLIED])


class _Recorded(msgspec.Struct, omit_defaults=True):
    """A later release may add fields, which this one must be able to read past."""


class Issue(_Recorded):
    message: Annotated[str, doc("What is the matter.")] = ""
    object: Annotated[str, doc("The object, as Kind/namespace/name, if it is about one.")] = ""
    position: Annotated[str, doc("The place in the repo, as file:line:column, if it is known.")] = ""
    approval: Annotated[str, doc("The `prune.allow` entry that releases a hold, if any.")] = ""


class ObjectChange(_Recorded):
    object: Annotated[str, doc("The object, as Kind/namespace/name.")] = ""
    action: Annotated[str, doc("`created`, `configured`, `pruned` or `orphaned`.")] = ""
    detail: Annotated[str, doc("The fields that changed, with the new value of an image.")] = ""


class HistoryEntry(_Recorded):
    revision: Annotated[str, doc("The commit.")] = ""
    serial: Annotated[int, doc("Rises with each commit that the sync takes up, in every namespace.")] = 0
    time: Annotated[str, doc("When the sync took it up.")] = ""
    author: Annotated[str, doc("The name of its author.")] = ""
    subject: Annotated[str, doc("The first line of its message.")] = ""
    outcome: Annotated[str, doc("As the record's `outcome`, when the next commit came.")] = ""
    message: Annotated[str, doc("The cause of an outcome other than Applied or Healthy.")] = ""
    counts: Annotated[dict[str, int], doc("How many objects it changed, by action.")] = {}
    changes: Annotated[list[ObjectChange], doc("The first 10 of those.")] = []


class AppRecord(_Recorded):
    sync: Annotated[str, doc("The name of the sync.")] = ""
    app: Annotated[str, doc("The name of the app.")] = ""
    limited: Annotated[bool, doc("The app is limited to namespaces that include this one.")] = False
    path: Annotated[str, doc("The folder of a limited app.")] = ""
    revision: Annotated[str, doc("The last commit that changed the app's part in this namespace.")] = ""
    outcome: Annotated[str, doc(f"One of {', '.join(Outcome)}.")] = ""
    message: Annotated[str, doc("The cause of an outcome other than Applied or Healthy.")] = ""
    suspension: Annotated[str, doc("Why the whole sync is suspended, if it is.")] = ""
    counts: Annotated[dict[str, int], doc("The full length of each list, and `declared` objects.")] = {}
    errors: Annotated[list[Issue], doc("Files and objects in error: the first 20.")] = []
    held: Annotated[list[Issue], doc("Deletions that are held: the first 20.")] = []
    waiting: Annotated[list[Issue], doc("Changes that wait, each with what for: the first 20.")] = []
    suspended: Annotated[list[Issue], doc("What the platform has suspended, and why: the first 20.")] = []
    kinds: Annotated[list[str], doc("The kinds that the app declares or has yet to prune here.")] = []
    files: Annotated[str, doc("Digests of the names of the files that declare these objects.")] = ""
    history: Annotated[list[HistoryEntry], doc("The last 20 commits that changed it, newest first.")] = []


KIND = RecordKind(
    group=well_known.GROUP,
    kind="AppStatus",
    plural="appstatuses",
    description="One app's state and history in one namespace. `sync` writes it, and Git cannot.",
    spec=None,
    status=AppRecord,
    columns=(
        Column("App", ".status.app"),
        Column("Revision", ".status.revision"),
        Column("Outcome", ".status.outcome"),
    ),
)


def record_key(sync: str, app: str, namespace: str) -> Key:
    """An app's name may be any path, so the digest is what keeps two of them apart."""
    readable = re.sub("[^a-z0-9]+", "-", app.lower())[:40].strip("-") or "app"
    return KIND.group_kind.key(namespace, f"{readable}-{digest([sync, app])[:10]}")


def read_record(obj: Object) -> AppRecord:
    return msgspec.convert(obj.get("status", {}), AppRecord)
