"""The outcome of `status` as text: what needs a person in full, and what is healthy in sum."""

from collections import Counter
from collections.abc import Iterator

import click

from gitops_ctl.model.deletion import how_to_approve
from gitops_ctl.report.text import inert
from gitops_ctl.status.tree import ClusterStatus, Node, SyncState

_ALL_UP_TO = 60  # objects, children included
_MOST_LISTED = 20  # of each list, past that
_WIDEST_NAME = 44

_Row = tuple[str, str, str]  # state, name, remark


def as_text(status: ClusterStatus, *, everything: bool) -> str:
    most = None if everything else _MOST_LISTED
    nodes = {each.object: each for node in status.objects for each in node.walk()}
    whole = everything or len(nodes) <= _ALL_UP_TO
    rows = list(_rows(status.objects, "", whole, len(status.syncs) > 1))
    width = min(max((len(name) for _, name, _ in rows), default=0), _WIDEST_NAME)
    parts = [
        *("\n".join(_sync(sync, most)) for sync in status.syncs),
        "\n".join(
            f"{_state(state)}{inert(f'{name:<{width}}  {remark}'.rstrip())}" for state, name, remark in rows
        ),
        "\n".join(_totals(list(nodes.values()), whole)),
        *map(inert, status.notes),
    ]
    return "\n\n".join(filter(None, parts))


def _state(word: str) -> str:
    colour = {"ready": "green", "suspended": "yellow", "held": "yellow"}.get(word, "red")
    return click.style(word.ljust(11), colour)


def _sync(sync: SyncState, most: int | None) -> Iterator[str]:
    state = "ready" if sync.ready else "suspended" if sync.suspended else "not ready"
    # The lists below start with the very error or hold that the message quotes.
    is_listed = (sync.reason == "Failed" and sync.errors) or (sync.reason == "Held" and sync.held)
    yield _state(state) + inert(f"sync {sync.name}" + ("" if is_listed else f": {sync.message}"))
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

    errors, held = sync.errors[:most], sync.held[:most]
    yield from (_state("error") + inert(error) for error in errors)
    yield from _more(sync.counts.get("failed", 0) - len(errors), "in error")
    for hold in held:
        advice = how_to_approve(hold.get("approval", ""))
        yield _state("held") + inert(f"{hold.get('object')}: {hold.get('reason')}{advice}")
    yield from _more(sync.counts.get("held", 0) - len(held), "held")


def _more(number: int, what: str) -> Iterator[str]:
    if number > 0:
        yield f"{'':11}... and {number:,} more {what}"


def _rows(nodes: list[Node], indent: str, whole: bool, name_syncs: bool) -> Iterator[_Row]:
    due = [node for node in nodes if whole or not node.ready or any(each.suspended for each in node.walk())]
    shown = due if whole else due[: _MOST_LISTED // 4 if indent else _MOST_LISTED]
    for node in shown:
        origin = "made by hand" if node.sync is None else f"sync {node.sync}" if name_syncs else ""
        tags = [node.suspended and f"suspended: {node.suspended}", not indent and origin]
        remark = " ".join([node.message, *(f"[{tag}]" for tag in tags if tag)]).strip()
        yield "ready" if node.ready else "not ready", indent + node.object, remark
        yield from _rows(node.children, indent + "  ", whole, name_syncs)
    if len(due) > len(shown):
        yield "", f"{indent}... and {len(due) - len(shown):,} more", ""


def _totals(nodes: list[Node], whole: bool) -> Iterator[str]:
    kinds = Counter(node.object.partition("/")[0] for node in nodes)
    ready = Counter(node.object.partition("/")[0] for node in nodes if node.ready)
    if not whole:
        width = max(map(len, kinds))
        for kind, total in sorted(kinds.items()):
            yield _state("ready" if ready[kind] == total else "not ready") + (
                f"{kind:<{width}}  {ready[kind]:,}/{total:,}"
            )
    if nodes:
        yield f"{ready.total():,} of {len(nodes):,} objects are ready" + (
            "." if whole else "; --all lists each."
        )
