"""Faults that show only across files: whose they are, and what they take down with them."""

from collections.abc import Iterator, Mapping

from gitops_ctl.api.hints import closest
from gitops_ctl.config.settings import Settings
from gitops_ctl.load.snapshot import Document, Scope
from gitops_ctl.load.spec_file import Declaration
from gitops_ctl.model.diagnostics import Diagnostic, Problem
from gitops_ctl.model.identity import Key
from gitops_ctl.render.expansion import Expansion, child_keys
from gitops_ctl.render.findings import SpecFault


def idle_patches(
    settings: Settings, declared: Mapping[Key, Declaration], unreadable: set[Scope]
) -> Iterator[Diagnostic]:
    if not settings.patches or None in unreadable:
        return
    hidden = set().union(*filter(None, unreadable))  # where a target may be in a file that has its own error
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
            yield settings.diagnostic(Problem((*patch.at, "target"), "this target matches nothing", hint))


def fair_findings(expansion: Expansion, documents: Mapping[Key, Document]) -> list[SpecFault]:
    """Where a team reaches out of its namespaces and collides with a resident, only the team is at fault."""
    if not any(finding.other for finding in expansion.findings):
        return list(expansion.findings)
    reaching = {
        (origin, rival)
        for key, origins in expansion.produced.items()
        if len(origins) > 1 or key in documents
        for origin in origins
        if (scope := documents[origin].scope) is not None and key.namespace not in scope
        for rival in (*origins, key)
    }
    return [
        finding
        for finding in expansion.findings
        if (finding.other, finding.key) not in reaching or (finding.key, finding.other) in reaching
    ]


def refers_to_broken(finding: SpecFault, declared: Mapping[Key, Declaration], unreadable: set[Scope]) -> bool:
    """Whether a reference only seems to dangle, as what it names has an error of its own."""
    match finding.problem.path, declared[finding.key].document:
        case ("spec", "releaseRef" | "targetRef" as field, "name"), Document(key, body) if not finding.other:
            kind = str(field).removesuffix("Ref").title()
            named = key._replace(kind=kind, name=body["spec"][field]["name"])
            return named in declared or any(scope and key.namespace in scope for scope in unreadable)
    return False


def explained(finding: SpecFault, declared: Mapping[Key, Declaration]) -> Diagnostic:
    problem = finding.problem
    if finding.other and finding.other in declared:
        problem = problem._replace(message=f"{problem.message}; see {declared[finding.other].place(())}")
    diagnostic = declared[finding.key].diagnostic(problem)
    return diagnostic._replace(severity=finding.severity, blocks_sync=finding.blocks_sync)


def children_of(faulty: set[Key], expansion: Expansion) -> set[Key]:
    children = {key for key, origins in expansion.produced.items() if faulty.issuperset(origins)}
    # What a sound document also produces stays in its care.
    return children | {
        child for key in faulty for child in child_keys(key) if child not in expansion.produced
    }
