"""The overview, an app and an object, as the JSON that their scripts in assets/ draw."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import asdict

from gitops_ctl.api.app_status import Outcome
from gitops_ctl.kube.errors import ApiError
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.status import details
from gitops_ctl.status.attention import URGENCY, State, sync_state
from gitops_ctl.status.events import events_of
from gitops_ctl.status.history import AppCommit, merge_history
from gitops_ctl.status.model import Node, Tally
from gitops_ctl.status.pods import pod_node
from gitops_ctl.status.tally import all_objects
from gitops_ctl.ui.paging import Params, is_searching, matcher, paged
from gitops_ctl.ui.view import View

_PAGE = 50
_SHORT_PAGE = 10
_RECENT_COMMITS = 6
_LOG_SECONDS = 10
# Any other outcome is shown as its own name, in lower case.
_OUTCOME_STATES: dict[str, State] = {Outcome.HEALTHY: State.READY, Outcome.APPLIED: State.READY}


class NotFound(Fatal):
    """The URL names an app or an object that is not in the cluster."""


async def overview(view: View, params: Params) -> Object:
    status, matches = view.status, matcher(params)
    apps = [
        app
        for app in view.apps.values()
        if params.get("sync", "") in ("", app["sync"])
        and matches(f"{app['name']} {app['sync']} {app.get('revision', '')} {app.get('subject', '')}")
    ]
    found = _matching(status.objects, params) if is_searching(params) else []
    return {
        "ready": status.ready,
        "worst": next((each.state for each in view.problems), None),
        "notes": status.notes,
        "objects": all_objects(status),
        "appTally": Tally(sum(app["state"] == State.READY for app in view.apps.values()), len(view.apps)),
        "syncs": [
            {
                "name": sync.name,
                "state": sync_state(sync),
                "source": sync.source,
                "cluster": sync.cluster,
                "revision": sync.revision,
                "attemptedRevision": sync.attempted_revision,
                "daemon": sync.daemon,
            }
            for sync in status.syncs
        ],
        "problems": paged(view.problems, params.get("problems"), _SHORT_PAGE, view.problem_row),
        "states": _counted(app["state"] for app in apps),
        "apps": paged([app for app in apps if _has_state(params, app["state"])], params.get("page"), _PAGE),
        "matches": paged(found, params.get("matches"), _SHORT_PAGE, view.tree_row),
        "recent": _recent_commits(view),
    }


async def app(view: View, params: Params) -> Object:
    app_id = sync, name = params.get("sync", ""), params.get("app", "")
    if app_id not in view.apps:
        raise NotFound(f"This cluster has no app {name or sync}, or no longer has it.")
    roots = _matching(view.roots.get(app_id, []), params)
    states = list(map(view.state_of, roots))
    chosen = [
        (URGENCY[state], root) for state, root in zip(states, roots, strict=True) if _has_state(params, state)
    ]
    chosen.sort(key=lambda pair: pair[0])
    objects = paged(chosen, params.get("page"), _PAGE, lambda pair: view.tree_row(pair[1]))
    if params.get("tab") != "history":
        await view.add_pods(objects["items"])
    problems = [each for each in view.problems if each.sync == sync and each.app in (name, "")]
    waiting = [each for of, each in view.waiting if (of, each.app) == app_id]
    return {
        "app": view.apps[app_id],
        "problems": paged(problems, params.get("problems"), _SHORT_PAGE, view.problem_row),
        "waiting": paged(waiting, params.get("waiting"), _SHORT_PAGE, view.wait_row),
        "states": _counted(states),
        "objects": objects,
        "history": [_history_row(view, each) for each in merge_history(view.collector.records.of(*app_id))],
    }


async def one_object(view: View, params: Params) -> Object:
    collector, tree = view.collector, view.collector.tree
    obj = await details.find_object(collector, params.get("id", ""))
    if obj is None:
        raise NotFound(f"{params.get('id', '')} is not in the cluster, or gitops-ctl does not manage it.")
    key = Key.of(obj)
    ancestry = tree.ancestry(key)
    node = tree.node(key) if ancestry else pod_node(obj)
    if not ancestry and (workload := details.workload_of(tree, obj)):
        ancestry = [*tree.ancestry(workload), key]
    root = tree.node(ancestry[0]) if ancestry else None
    below = sorted(node.children, key=lambda child: child.ready) or await view.pods(key)
    children = paged(below, params.get("page"), _PAGE, view.tree_row)
    await view.add_pods(children["items"])
    names = {node.object, *(map(str, ancestry))}
    problems = [
        each
        for each in view.problems
        if each.object in names and (each.state != State.STALLED or (node.stalled and node.children))
    ]
    waiting = [each for _, each in view.waiting if node.object in (each.object, each.waits_for)]
    page = {
        "row": view.tree_row(node, with_children=False),
        "app": root and {"sync": root.sync or "", "name": root.app or ""},
        "owners": [view.link(str(each)) for each in ancestry[:-1]],
        "namespace": key.namespace,
        "created": obj["metadata"].get("creationTimestamp"),
        "problems": paged(problems, params.get("problems"), _SHORT_PAGE, view.problem_row),
        "waiting": paged(waiting, params.get("waiting"), _SHORT_PAGE, view.wait_row),
        "children": children,
        "additions": node.additions,
        "conditions": details.conditions(obj),
        "containers": details.containers(obj),
    }
    if params.get("tab") == "manifest":
        return page | {"manifest": await details.manifest(collector, obj)}
    if params.get("tab") == "log" and details.containers(obj):
        return page | {"log": await _log(view, obj, params)}
    try:
        return page | {"events": await events_of(collector.queries, obj)}
    except ApiError as error:
        return page | {"eventsError": str(error)}


def _matching(roots: list[Node], params: Params) -> list[Node]:
    """The trees in which the name or an image of some object matches the search."""
    if not is_searching(params):
        return roots
    matches = matcher(params)
    return [
        root for root in roots if any(matches(" ".join([each.object, *each.images])) for each in root.walk())
    ]


def _has_state(params: Params, state: State) -> bool:
    return params.get("state", "") in ("", state)


def _counted(states: Iterable[State]) -> dict[str, int]:
    counts = Counter(states)
    return {state.value: counts[state] for state in State}


def _recent_commits(view: View) -> list[Object]:
    commits: dict[tuple[str, str], Object] = {}
    apps: dict[tuple[str, str], set[str]] = {}
    for record in view.collector.records.all():
        for entry in record.history[:_RECENT_COMMITS] if (record.sync, record.app) in view.apps else ():
            key = record.sync, entry.revision
            apps.setdefault(key, set()).add(record.app)
            if key not in commits:
                commits[key] = {"sync": record.sync, "app": record.app, **asdict(entry), "changes": []}
    newest = heapq.nlargest(_RECENT_COMMITS, commits, key=lambda key: commits[key]["time"])
    return [commits[key] | {"apps": len(apps[key])} for key in newest]


def _history_row(view: View, commit: AppCommit) -> Object:
    return asdict(commit) | {
        "state": _OUTCOME_STATES.get(commit.outcome, commit.outcome.lower()),
        "changes": [asdict(each) | {"id": view.link(each.object)} for each in commit.changes],
        "more": sum(commit.counts.values()) - len(commit.changes),
    }


async def _log(view: View, pod: Object, params: Params) -> Object:
    container = params.get("container") or details.containers(pod)[0]
    try:
        async with asyncio.timeout(_LOG_SECONDS):
            client, previous = view.collector.client, bool(params.get("previous"))
            return {"text": await details.recent_log(client, Key.of(pod), container, previous=previous)}
    except (ApiError, TimeoutError) as error:
        return {"error": str(error) or "The pod's node does not answer."}
