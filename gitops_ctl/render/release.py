"""A Release has no children. The bindings' renderer checks its template, also if nothing runs it."""

from gitops_ctl.api.kinds import RELEASE, WEBSITE
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render import website
from gitops_ctl.render.child import child
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.renderer import Pass, Renderer, no_named_children


def template_fault(run: Pass, release: Key) -> SpecFault | None:
    """Why the Release's template does not render by itself, without any Target's changes."""
    problem = run.memo.call(release, _template_problem, run.specs[RELEASE][release])
    return SpecFault(release, problem) if problem else None


def _template_problem(release: Object) -> Problem | None:
    spec = release["spec"]
    key = WEBSITE.key(release["metadata"]["namespace"], spec["uniqueName"])
    try:
        website.children(child(key, spec=spec["template"]), {})
    except SpecError as error:
        return error.problem._replace(path=("spec", "template", *error.problem.path[1:]))
    return None


RENDERER = Renderer(lambda run: (), no_named_children, no_named_children)
