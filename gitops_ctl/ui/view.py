"""One status, arranged for the pages. Each part is worked out when a page first needs it."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from msgspec.structs import asdict

from gitops_ctl.model.identity import Key, Object
from gitops_ctl.status import attention
from gitops_ctl.status.attention import URGENCY, Alert, State, app_state, most_urgent, node_state
from gitops_ctl.status.collect import Collector
from gitops_ctl.status.model import ClusterStatus, Issue, Node
from gitops_ctl.status.pods import WORKLOADS, pods_of
from gitops_ctl.status.tally import added, tally_by_kind
from gitops_ctl.yamlio.writer import dump

_MOST_CHILDREN = 10  # of one object in a tree; its own page has the rest
_MOST_WITH_PODS = 25  # workloads of one page whose pods are read

AppId = tuple[str, str]
"""A sync and an app. The app is empty for objects that name none, and both are for those made by hand."""


class View:
    def __init__(self, collector: Collector, status: ClusterStatus) -> None:
        self.collector = collector
        self.status = status

    @cached_property
    def problems(self) -> list[Alert]:
        return attention.problems(self.status)

    @cached_property
    def roots(self) -> dict[AppId, list[Node]]:
        found: dict[AppId, list[Node]] = defaultdict(list)
        for root in self.status.objects:
            found[root.sync or "", root.app or ""].append(root)
        return dict(found)

    @cached_property
    def apps(self) -> dict[AppId, Object]:
        """The most urgent first. Objects that belong to no reported app are grouped as if they did."""
        suspended = {(each.sync, each.app) for each in self.problems if each.state == State.SUSPENDED}
        rows: dict[AppId, Object] = {
            (sync.name, app.name): {
                "state": app_state(app),
                "objects": app.objects,
                "revision": app.revision,
                "appliedRevision": app.applied_revision,
                "applied": app.applied,
                "subject": app.subject,
            }
            for sync in self.status.syncs
            for app in sync.apps
        }
        for app_id in self.roots.keys() - rows.keys():
            roots = self.roots[app_id]
            state = most_urgent(map(node_state, roots))
            rows[app_id] = {"state": state, "objects": added(tally_by_kind(roots).values())}
        for (sync, name), row in rows.items():
            if (sync, name) in suspended:
                row["state"] = most_urgent([row["state"], State.SUSPENDED])
            row |= {"sync": sync, "name": name}
        return dict(sorted(rows.items(), key=lambda item: (URGENCY[item[1]["state"]], item[0][::-1])))

    @cached_property
    def waiting(self) -> list[tuple[str, Issue]]:
        """The changes that wait, each with the name of its sync."""
        return [(sync.name, each) for sync in self.status.syncs for each in sync.waiting]

    @cached_property
    def _waits_of(self) -> dict[str, list[Issue]]:
        found: dict[str, list[Issue]] = defaultdict(list)
        for _, each in self.waiting:
            found[each.object].append(each)
        return found

    @cached_property
    def _problem_states(self) -> dict[str, State]:
        return {each.object: each.state for each in self.problems if each.state in (State.FAILED, State.HELD)}

    def state_of(self, node: Node) -> State:
        """An object can be healthy while its last change failed, is held or waits."""
        if state := self._problem_states.get(node.object):
            return state
        return State.WAITING if node.ready and node.object in self._waits_of else node_state(node)

    def link(self, name: str) -> str | None:
        """The id of the object's page, if it has one."""
        key = self.collector.tree.find(name)
        return key and object_id(key)

    def problem_row(self, problem: Alert) -> Object:
        return asdict(problem) | {
            "subject": _subject(problem),
            "id": self.link(problem.object),
            "approval": problem.approval and approval_line(problem.approval),
            "command": self._resume_command(problem) if problem.state == State.SUSPENDED else "",
        }

    def wait_row(self, wait: Issue) -> Object:
        return {
            "object": wait.object,
            "id": self.link(wait.object),
            "awaited": self.link(wait.waits_for),
            "message": wait.message,
        }

    def tree_row(self, node: Node, *, with_children: bool = True) -> Object:
        children = sorted(node.children, key=lambda child: child.ready) if with_children else []
        repeats_child = not node.ready and any(child.message == node.message for child in children)
        # In a tree, an image is shown once: on the workload, not also on its spec and its pods.
        repeats_images = with_children and (node.children or node.kind == "Pod")
        return {
            "id": object_id(node.key),
            "object": node.object,
            "state": self.state_of(node),
            "message": "" if repeats_child else node.message,
            "suspended": node.suspended,
            "images": [] if repeats_images else node.images,
            "additions": len(node.additions),
            "waits": [
                each.message for each in self._waits_of.get(node.object, ()) if each.message != node.message
            ],
            **self._first_children(children),
        }

    def _first_children(self, children: list[Node]) -> Object:
        shown = children[:_MOST_CHILDREN]
        return {"children": list(map(self.tree_row, shown)), "more": len(children) - len(shown)}

    async def pods(self, key: Key) -> list[Node]:
        workload = self.collector.cache.get(key) if key.group_kind in WORKLOADS else None
        return await pods_of(self.collector.queries, workload) if workload else []

    async def add_pods(self, rows: list[Object]) -> None:
        """Puts pods below the first workloads of these trees, starting with those that are not ready."""

        async def add(row: Object, key: Key) -> None:
            row.update(self._first_children(await self.pods(key)))

        leaves = sorted(_leaves(rows), key=lambda row: row["state"] == State.READY)
        found = ((row, self.collector.tree.find(row["id"])) for row in leaves)
        workloads = ((row, key) for row, key in found if key and key.group_kind in WORKLOADS)
        await asyncio.gather(*(add(*each) for each in islice(workloads, _MOST_WITH_PODS)))

    def _resume_command(self, problem: Alert) -> str:
        """With the context, so that a terminal on another cluster does not resume something there."""
        if self.collector.scope.namespace and not (problem.object or problem.namespace):
            return ""  # the alert may be about the whole sync, which a team cannot resume
        context = self.collector.client.context
        target = ["-n", problem.namespace] if problem.namespace else ["--name", problem.sync]
        target = [problem.object] if problem.object else target
        return shlex.join(["gitops-ctl", "resume", *target, *(["--context", context] if context else [])])


def object_id(key: Key) -> str:
    return "/".join(filter(None, [str(key.group_kind), key.namespace, key.name]))


def approval_line(entry: str) -> str:
    """The entry as an item of the list `prune.allow`, quoted if YAML needs that."""
    return dump([{"allow": [entry]}]).splitlines()[1].strip()


def _subject(problem: Alert) -> str:
    if problem.object or problem.position:
        return problem.object
    if problem.namespace:
        return f"The team's objects in {problem.namespace}"
    return problem.app or f"Sync {problem.sync}"


def _leaves(rows: list[Object]) -> Iterator[Object]:
    for row in rows:
        yield from _leaves(row["children"]) if row["children"] else [row]
