"""GitSync: the record that a sync keeps of itself in the cluster."""

from typing import Annotated

from msgspec import UNSET, UnsetType, field

from gitops_ctl.api.definition import Fields, doc
from gitops_ctl.api.kind import Column, Kind, condition_column
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.model import well_known


class _Counts(Fields):
    declared: Annotated[int, doc("Objects that the commit declares.")] | UnsetType = UNSET
    failed: Annotated[int, doc("Objects that could not be applied or pruned.")] | UnsetType = UNSET
    held: Annotated[int, doc("Deletions that are held.")] | UnsetType = UNSET


class _Hold(Fields):
    object: Annotated[str, doc("What would be deleted.")] | UnsetType = UNSET
    app: Annotated[str, doc("The app that it belongs to.")] | UnsetType = UNSET
    code: Annotated[str, doc("Why it is held, as one word for programs.")] | UnsetType = UNSET
    reason: Annotated[str, doc("Why it is held.")] | UnsetType = UNSET
    approval: Annotated[str, doc("The `prune.allow` entry that releases it, if any.")] | UnsetType = UNSET


class _Wait(Fields):
    object: Annotated[str, doc("What is not applied yet.")]
    app: Annotated[str, doc("The app that it belongs to.")] | UnsetType = UNSET
    for_: Annotated[str, doc("An object that it waits for.")] | UnsetType = field(default=UNSET, name="for")
    message: Annotated[str, doc("The same, for people.")] | UnsetType = UNSET


class _HookRun(Fields):
    version: Annotated[str, doc("A digest of the source's objects.")]
    install: Annotated[bool, doc("Whether that version is its first install.")]
    done: Annotated[bool, doc("Whether all of it is applied, and its hooks have run.")]


class _Size(Fields):
    objects: Annotated[int, doc("Its declared objects.")] | UnsetType = UNSET
    workloads: Annotated[int, doc("Its workloads.")] | UnsetType = UNSET
    rewrites: Annotated[int, doc("If below `history.rewrites`, its deletions are held.")] | UnsetType = UNSET
    mass_deletion: Annotated[bool, doc("Whether a mass deletion waits for approval.")] | UnsetType = UNSET
    successors: Annotated[list[str], doc("The new workloads that its old ones wait for.")] | UnsetType = UNSET


class _History(Fields):
    commits: Annotated[list[str], doc("The commit and its latest ancestors.")] | UnsetType = UNSET
    root: Annotated[str, doc("The repo's first commit.")] | UnsetType = UNSET
    rewrites: Annotated[int, doc("How many rollbacks and force-pushes there have been.")] | UnsetType = UNSET


class _Failure(Fields):
    message: Annotated[str, doc("What failed, as in `errors`.")]
    app: Annotated[str, doc("The app that has the fault. Empty if the whole repo has it.")] | UnsetType = (
        UNSET
    )
    object: Annotated[str, doc("The object that could not be applied or pruned.")] | UnsetType = UNSET
    file: Annotated[str, doc("The file that has the fault.")] | UnsetType = UNSET
    line: Annotated[int, doc("The line in that file.")] | UnsetType = UNSET


class _App(Fields):
    name: Annotated[str, doc("The app's name.")]
    revision: Annotated[str, doc("The last commit that changed it.")]
    applied_revision: Annotated[str, doc("The last such commit that was applied in full.")] | UnsetType = (
        UNSET
    )
    version: Annotated[str, doc("A digest of what it is made from.")] | UnsetType = UNSET
    state: Annotated[str, doc("Synced, Progressing, Held, Failed or Suspended.")] | UnsetType = UNSET
    depends_on: (
        Annotated[list[str], doc("The apps that it waits for, and is deleted before.")] | UnsetType
    ) = UNSET
    waiting: Annotated[int, doc("Its changes that wait for their dependencies.")] | UnsetType = UNSET
    namespaces: Annotated[list[str], doc("The namespaces that it is limited to.")] | UnsetType = UNSET
    declared: Annotated[int, doc("Objects that it declares.")] | UnsetType = UNSET
    transient: Annotated[int, doc("How many of those may rightly be absent, such as hooks.")] | UnsetType = (
        UNSET
    )
    failed: Annotated[int, doc("Its objects and files in error.")] | UnsetType = UNSET
    held: Annotated[int, doc("Its deletions and changes that are held.")] | UnsetType = UNSET


class GitSyncStatus(CommonStatus):
    revision: Annotated[str, doc("The last commit that was applied in full.")] | UnsetType = UNSET
    attempted_revision: Annotated[str, doc("The last commit that was tried.")] | UnsetType = UNSET
    started_revision: (
        Annotated[str, doc("The last commit that was started. A standby never enforces an earlier one.")]
        | UnsetType
    ) = UNSET
    source: Annotated[str, doc("Where the commits come from.")] | UnsetType = UNSET
    cluster: Annotated[str, doc("The `--cluster` name. Another is refused.")] | UnsetType = UNSET
    suspended: Annotated[str, doc("Why the sync is suspended, if it is.")] | UnsetType = UNSET
    kinds: Annotated[list[str], doc("The kinds in use, recorded before they are applied.")] | UnsetType = (
        UNSET
    )
    counts: Annotated[_Counts, doc("Totals for the last commit tried.")] | UnsetType = UNSET
    apps: Annotated[list[_App], doc("How each app has fared.")] | UnsetType = UNSET
    history: Annotated[_History, doc("What the next commit must descend from.")] | UnsetType = UNSET
    inventory: (
        Annotated[
            dict[str, _Size],
            doc("Each app's size after the last pruning, to measure a mass deletion against."),
        ]
        | UnsetType
    ) = UNSET
    waiting: Annotated[list[_Wait], doc("Changes that wait for their dependencies.")] | UnsetType = UNSET
    hook_runs: (
        Annotated[dict[str, _HookRun], doc("For each source with hooks, how far it is.")] | UnsetType
    ) = UNSET
    failures: Annotated[list[_Failure], doc("What failed, and whose it is.")] | UnsetType = UNSET
    errors: Annotated[list[str], doc("What failed.")] | UnsetType = UNSET
    held: Annotated[list[_Hold], doc("Deletions that are held.")] | UnsetType = UNSET
    started_jobs: (
        Annotated[dict[str, str], doc("Jobs that have run, so that a TTL does not start them again.")]
        | UnsetType
    ) = UNSET


KIND = Kind(
    group=well_known.GROUP,
    kind="GitSync",
    plural="gitsyncs",
    description="The state of one sync. `sync` writes it and Git cannot. Deleting it deletes nothing else.",
    spec=None,
    status=GitSyncStatus,
    columns=(
        Column("Revision", ".status.revision"),
        condition_column(),
        Column("Failed", ".status.counts.failed", "integer"),
        Column("Held", ".status.counts.held", "integer"),
    ),
    namespaced=False,
)
