"""A commit's dependency graph, with its faults at their lines."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from gitops_ctl.config.settings import Settings
from gitops_ctl.load.snapshot import Document, in_scope
from gitops_ctl.load.unit import Declaration
from gitops_ctl.model.diagnostics import Diagnostic
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.order.builder import Inputs, build
from gitops_ctl.order.graph import DependencyGraph
from gitops_ctl.order.waves import ARGO_HOOK, ARGO_WAVE, HELM_HOOK


def dependency_graph(
    settings: Settings,
    declared: Mapping[Key, Declaration],
    documents: Mapping[Key, Document],
    app_of: Mapping[Key, str],
    made_by: Mapping[Key, Sequence[Key]],
    unreadable_apps: Collection[str],
    unreadable_texts: Iterable[tuple[str, bytes]],
    sites: Mapping[Key, Object],
    broken_sources: Collection[tuple[str, str]],
) -> tuple[DependencyGraph, list[Diagnostic]]:
    """`unreadable_texts` has the app and the content of each unit with an unreadable or invalid object."""

    def may_see(key: Key, other: Key) -> bool:
        """A wait's message would tell a team about another's object."""
        return in_scope(other, documents[key].scope)

    invalid = [declared[key] for key in declared.keys() - documents.keys()]
    apps = {app.name: app for app in settings.specs}
    graph, faults = build(
        Inputs(
            objects={key: document.body for key, document in documents.items()},
            app_of=app_of,
            depends_on={name: app.depends_on for name, app in apps.items()},
            source_of=lambda key: documents[key].source,
            made_by=made_by,
            sites=sites,
            broken_sources=broken_sources,
            may_see=may_see,
            broken_apps={*unreadable_apps, *(each.app.name for each in invalid)},
            unordered_apps={app for app, text in unreadable_texts if _mentions_order(text)},
        )
    )
    return graph, [
        settings.diagnostic(problem._replace(path=apps[where].at + problem.path))._replace(app=where)
        if isinstance(where, str)
        else declared[where].diagnostic(problem)
        for where, problem in faults
    ]


def _mentions_order(text: bytes) -> bool:
    """A typo in a migration's file must not let the Deployment roll without it."""
    return any(name.encode() in text for name in (ARGO_WAVE, ARGO_HOOK, HELM_HOOK))
