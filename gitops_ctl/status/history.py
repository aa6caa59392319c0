"""The commits that changed each app, put together from its records in one namespace or in all."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from gitops_ctl.api.app_status import KIND, MOST_COMMITS, AppRecord, HistoryEntry, rank, read_record
from gitops_ctl.config.settings import Settings
from gitops_ctl.kube.connection import Address, connect
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.wording import namespace_or_cluster
from gitops_ctl.status.members import discover_as_member


class AppCommit(HistoryEntry, kw_only=True):
    sync: str
    app: str


def merge_history(records: Iterable[AppRecord]) -> list[AppCommit]:
    """One entry for each app and commit, newest first, with the worst outcome of any namespace."""
    parts: dict[tuple[str, str, int, str], list[HistoryEntry]] = defaultdict(list)
    for record in records:
        for entry in record.history:
            parts[record.sync, record.app, entry.serial, entry.revision].append(entry)
    commits = [_merged(sync, app, entries) for (sync, app, _, _), entries in parts.items()]
    commits.sort(key=lambda commit: (commit.sync, commit.app))
    commits.sort(key=lambda commit: commit.serial, reverse=True)
    # Beyond MOST_COMMITS for one app, some namespace may have dropped its part of a commit.
    shown: Counter[tuple[str, str]] = Counter()
    kept = []
    for commit in commits:
        shown[commit.sync, commit.app] += 1
        if shown[commit.sync, commit.app] <= MOST_COMMITS:
            kept.append(commit)
    return kept


def _merged(sync: str, app: str, entries: list[HistoryEntry]) -> AppCommit:
    worst = min(entries, key=lambda entry: rank(entry.outcome))
    return AppCommit(
        sync=sync,
        app=app,
        revision=worst.revision,
        serial=worst.serial,
        time=worst.time,
        author=worst.author,
        subject=worst.subject,
        outcome=worst.outcome,
        message=worst.message,
        counts=dict(sum((Counter(entry.counts) for entry in entries), Counter())),
        changes=[change for entry in entries for change in entry.changes],
    )


async def read_history(
    address: Address, settings: Settings, namespace: str, app: str | None
) -> list[AppCommit]:
    """With a namespace, it needs only the right to read AppStatuses there."""
    async with connect(address) as client:
        discovery = await discover_as_member(client, settings)
        if not (resource := discovery.find(KIND.group_kind)):
            return []
        selector = {"labelSelector": f"{well_known.STATUS_OF}={settings.name}"} if settings.name else {}
        try:
            objects, _ = await client.list_all(resource.path(namespace), selector)
        except ApiError as error:
            if error.code != 403 or namespace:
                raise
            raise Fatal("you may not read every namespace's history: name yours with -n NAMESPACE") from None
    records = list(map(read_record, objects))
    apps = sorted({record.app for record in records})
    if app is not None and app not in apps:
        raise Fatal(
            f"{namespace_or_cluster(namespace)} has no app named {app!r}"
            + (f": it has {', '.join(apps[:20])}" if apps else "")
        )
    return merge_history(record for record in records if app in (None, record.app))
