"""Errors that show only across files: which app has each one, and which objects it freezes."""

from collections.abc import Collection, Iterator, Mapping

from gitops_ctl.api.hints import closest
from gitops_ctl.config.settings import Settings
from gitops_ctl.load.snapshot import Document, Scope
from gitops_ctl.load.unit import Declaration
from gitops_ctl.model.diagnostics import Diagnostic, Problem
from gitops_ctl.model.identity import Key
from gitops_ctl.render.expansion import Expansion, child_keys
from gitops_ctl.render.faults import SpecFault


def idle_patches(
    settings: Settings, declared: Mapping[Key, Declaration], unreadable: Collection[Scope]
) -> Iterator[Diagnostic]:
    """An error for each patch that matches nothing. It is the limited app's whose namespace it names."""
    if not settings.patches or None in unreadable:
        return
    hidden = set().union(*filter(None, unreadable))  # an unreadable file may hold the target
    used = {patch.at for each in declared.values() for patch in each.patches}
    for patch in settings.patches:
        if patch.at not in used and patch.target.get("namespace") not in hidden:
            wanted = "/".join(filter(None, map(patch.target.get, ("kind", "namespace", "name"))))
            near = closest(
                wanted, (str(key) for key in declared if key.name[:2] == patch.target.get("name", "")[:2])
            )
            hint = (
                f"did you mean {near}?"
                if near
                else "a patch applies to what the files declare, not to its children"
            )
            problem = Problem((*patch.at, "target"), "this target matches nothing", hint)
            apps = (app for app in settings.specs if patch.target.get("namespace") in (app.namespaces or ()))
            yield settings.diagnostic(problem)._replace(app=next((app.name for app in apps), ""))


def refers_to_broken(
    finding: SpecFault, declared: Mapping[Key, Declaration], unreadable: Collection[Scope]
) -> bool:
    """Whether a dangling reference names a document that exists, but has an error of its own."""
    match finding.problem.path, declared[finding.key].document:
        case ("spec", "releaseRef" | "targetRef" as field, "name"), Document(key, body) if not finding.other:
            kind = str(field).removesuffix("Ref").title()
            named = key._replace(kind=kind, name=body["spec"][field]["name"])
            return named in declared or any(scope and key.namespace in scope for scope in unreadable)
    return False


def explained(finding: SpecFault, declared: Mapping[Key, Declaration]) -> Diagnostic:
    problem = finding.problem
    if finding.other and finding.other in declared:
        problem = problem._replace(message=f"{problem.message}; see {declared[finding.other].origin(())}")
    diagnostic = declared[finding.key].diagnostic(problem)
    return diagnostic._replace(severity=finding.severity, blocks_sync=finding.blocks_sync)


def children_of(faulty: set[Key], expansion: Expansion) -> set[Key]:
    """The objects that only faulty documents produce."""
    children = {key for key, origins in expansion.produced.items() if faulty.issuperset(origins)}
    return children | {
        child for key in faulty for child in child_keys(key) if child not in expansion.produced
    }
