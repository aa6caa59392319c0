"""The outcome of `status` as text: problems in full, and what is healthy as totals."""

from collections.abc import Iterable, Iterator

import click

from gitops_ctl.model.deletion import how_to_approve
from gitops_ctl.model.wording import counted
from gitops_ctl.report.text import inert
from gitops_ctl.status.model import AppStatus, ClusterStatus, Node, SyncStatus
from gitops_ctl.status.reasons import Reason
from gitops_ctl.status.tally import all_objects

_ALL_OBJECTS_UP_TO = 60  # children included
_ALL_APPS_UP_TO = 30
_MOST_LISTED = 20  # of each list, when there are more objects or apps than that
_MOST_BELOW = 5  # children or pods of one object
_WIDEST_NAME = 44
_UNREADY_WORDS: dict[str, str] = {Reason.SUSPENDED: "suspended", Reason.HELD: "held"}

_Row = tuple[str, str, str]  # state, name, remark


def as_text(status: ClusterStatus, *, everything: bool) -> str:
    whole = everything or all_objects(status).total <= _ALL_OBJECTS_UP_TO
    most = None if everything else _MOST_LISTED
    parts: list[Iterable[str]] = []
    for sync in status.syncs:
        parts.append([*_sync(sync, in_namespace=bool(status.namespace)), *_issues(sync, most)])
        if len(sync.apps) > 1 or status.narrowed:
            parts.append(_apps(sync.apps, everything))
    parts += [
        _table(_object_rows(status, status.objects, "", whole)),
        _additions(status.objects, most),
        _totals(status, whole),
        *([inert(note)] for note in status.notes),
    ]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _state(word: str) -> str:
    colour = "green" if word == "ready" else "red" if word in ("not ready", "error") else "yellow"
    return click.style(word.ljust(11), colour)


def _table(rows: Iterable[_Row]) -> Iterator[str]:
    rows = list(rows)
    width = min(max((len(name) for state, name, _ in rows if state), default=0), _WIDEST_NAME)
    for state, name, remark in rows:
        yield _state(state) + inert(f"{name:<{width}}  {remark}".rstrip())


def _listed(state: str, lines: list[str], most: int | None, total: int, what: str) -> Iterator[str]:
    yield from (_state(state) + inert(line) for line in lines[:most])
    yield from _more(total - len(lines[:most]), what)


def _more(number: int, what: str) -> Iterator[str]:
    if number > 0:
        yield f"{'':11}... and {number:,} more {what}"


def _sync(sync: SyncStatus, *, in_namespace: bool) -> Iterator[str]:
    state = "ready" if sync.ready else "suspended" if sync.suspended else "not ready"
    yield _state(state) + inert(f"sync {sync.name}" + ("" if sync.message_is_listed else f": {sync.message}"))
    if in_namespace:
        return
    revision = sync.revision[:12] or "none applied in full"
    if sync.attempted_revision not in ("", sync.revision):
        revision += f" (last tried: {sync.attempted_revision[:12]})"
    daemon = {None: "unknown: you may not read Leases", "": "none is running"}.get(sync.daemon)
    facts = {
        "source": sync.source,
        "cluster": sync.cluster,
        "revision": sync.source and revision,
        "daemon": daemon or f"running on {sync.daemon}",
    }
    yield from (f"{'':11}{name:<10}{inert(text)}" for name, text in facts.items() if text)


def _issues(sync: SyncStatus, most: int | None) -> Iterator[str]:
    held = [f"{hold.object}: {hold.reason}{how_to_approve(hold.approval)}" for hold in sync.held]
    yield from _listed("error", sync.errors, most, sync.counts.get("failed", 0), "in error")
    yield from _listed("held", held, most, sync.counts.get("held", 0), "held")
    yield from _listed("waiting", list(map(str, sync.waiting)), most, len(sync.waiting), "waiting")
    yield from _listed(
        "suspended", list(map(str, sync.suspensions)), most, len(sync.suspensions), "suspended"
    )


def _apps(apps: list[AppStatus], everything: bool) -> Iterator[str]:
    if everything or len(apps) <= _ALL_APPS_UP_TO:
        yield from _table(row for app in apps for row in _app_rows(app))
        return
    unready = sorted((app for app in apps if not app.ready), key=lambda app: not app.failed)
    yield from _table(row for app in unready[:_MOST_LISTED] for row in _app_rows(app))
    yield from _more(len(unready) - _MOST_LISTED, "not ready")
    yield f"{len(apps) - len(unready):,} of {len(apps):,} apps are ready; --all lists each."


def _app_rows(app: AppStatus) -> Iterator[_Row]:
    state = "ready" if app.ready else _UNREADY_WORDS.get(app.state, "not ready")
    if app.applied:
        commit = "is applied"
    else:
        commit = "is being applied" if app.state == Reason.PROGRESSING else "is not applied"
        if app.applied_revision:
            commit += f" (last applied: {app.applied_revision[:12]})"
    facts = [
        f"commit {app.revision[:12]} {commit}",
        counted(app.failed, "error") if app.failed else "",
        f"{app.held:,} held" if app.held else "",
        f"{app.objects.ready:,}/{app.objects.total:,} objects ready" if app.objects.total else "",
    ]
    yield state, f"app {app.name}", ", ".join(filter(None, facts))
    if app.subject:
        yield "", "", f'"{app.subject}" by {app.author}'


def _object_rows(status: ClusterStatus, nodes: list[Node], indent: str, whole: bool) -> Iterator[_Row]:
    due = [node for node in nodes if whole or node.needs_attention]
    shown = due if whole else due[: _MOST_BELOW if indent else _MOST_LISTED]
    for node in shown:
        shows_images = status.narrowed and not node.children
        tags = [
            *(node.images if shows_images else ()),
            node.suspended and f"suspended: {node.suspended}",
            not indent and _origin(status, node),
        ]
        remark = " ".join([node.message, *(f"[{tag}]" for tag in tags if tag)]).strip()
        yield "ready" if node.ready else "not ready", indent + node.object, remark
        yield from _object_rows(status, node.children, indent + "  ", whole)
        if status.narrowed:
            yield from (("not ready", f"{indent}  {pod.object}", pod.message) for pod in node.pods)
    if len(due) > len(shown):
        yield "", f"{indent}... and {len(due) - len(shown):,} more", ""


def _origin(status: ClusterStatus, root: Node) -> str:
    """Names the object's sync and app, each only where there is more than one."""
    if root.sync is None:
        return f"from {root.owner}" if root.owner else "made by hand"
    names = [f"sync {root.sync}"] if len(status.syncs) > 1 else []
    if root.app and any(sync.name == root.sync and len(sync.apps) > 1 for sync in status.syncs):
        names.append(f"app {root.app}")
    return ", ".join(names)


def _additions(roots: list[Node], most: int | None) -> Iterator[str]:
    lines = dict.fromkeys(
        f"{node.object}: {each.path} has additions by {each.manager}, which Git does not declare"
        for root in roots
        for node in root.walk()
        for each in node.additions
    )
    return _listed("added", list(lines), most, len(lines), "added")


def _totals(status: ClusterStatus, whole: bool) -> Iterator[str]:
    if not whole:
        yield from _table(
            ("ready" if each.ready == each.total else "not ready", kind, f"{each.ready:,}/{each.total:,}")
            for kind, each in status.kinds.items()
        )
    objects, missing = all_objects(status), sum(sync.missing for sync in status.syncs)
    if objects.total:
        parts = [
            f"{objects.ready:,} of {objects.total:,} objects are ready",
            f"{missing:,} that Git declares {'is' if missing == 1 else 'are'} missing" if missing else "",
            "" if whole else "--all lists each",
        ]
        yield "; ".join(filter(None, parts)) + "."
