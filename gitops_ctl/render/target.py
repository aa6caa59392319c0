"""Where a Target runs its sites, and whether it may."""

from collections.abc import Iterable

from gitops_ctl.api.kinds import TARGET
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import NAMESPACE
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Key, Object
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.renderer import Pass, Rendered, Renderer, no_named_children


def destination(target: Object) -> str:
    namespace: str = (target.get("spec") or {}).get("namespace") or target["metadata"]["namespace"]
    return namespace


def name_suffix(target: Object) -> str:
    suffix: str = (target.get("spec") or {}).get("nameSuffix", "")
    return suffix


def overridden(template: Object, overrides: Object) -> Object:
    """A Release's template with a Target's `overrides` merged in."""
    spec = _merged(template, overrides)
    if "env" in template and "env" in overrides:
        # A variable keeps its place, since `$(NAME)` can refer only to an earlier one.
        spec["env"] = list({each["name"]: each for each in (*template["env"], *overrides["env"])}.values())
    return spec


def _merged(base: Object, overrides: Object) -> Object:
    merged = dict(base)
    for name, value in overrides.items():
        is_mapping = isinstance(value, dict) and isinstance(base.get(name), dict)
        merged[name] = _merged(base[name], value) if is_mapping else value
    return merged


def invited(target: Object, namespace: Object | None) -> bool:
    """Whether the Target may run sites in its destination. `namespace` is None if that does not exist."""
    home = target["metadata"]["namespace"]
    if destination(target) == home:
        return True
    guests = well_known.annotation(namespace, well_known.RELEASES_FROM) if namespace else None
    return isinstance(guests, str) and home in map(str.strip, guests.split(","))


def invited_by_repo(run: Pass, target: Object) -> bool:
    return invited(target, run.objects.get(NAMESPACE.key("", destination(target))))


def _uninvited(key: Key, target: Object) -> SpecFault:
    problem = Problem(
        ("spec", "namespace"),
        f"namespace {destination(target)} does not invite releases from {key.namespace}",
        f"add `{key.namespace}` to `releasesFrom` of its TeamNamespace, "
        f"or to the annotation {well_known.RELEASES_FROM} of its declared Namespace",
    )
    return SpecFault(key, problem, blocks_sync=False)


def _expand(run: Pass) -> Iterable[Rendered]:
    targets = run.specs[TARGET].items()
    run.faults += (_uninvited(key, target) for key, target in targets if not invited_by_repo(run, target))
    return ()


RENDERER = Renderer(_expand, no_named_children, no_named_children)
