"""Which Targets a Profile matches, and its ReleaseBinding for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gitops_ctl.api.kinds import PROFILE, TARGET
from gitops_ctl.api.release_binding import KIND as BINDING
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.model.metadata import labels
from gitops_ctl.render.child import child
from gitops_ctl.render.faults import SpecFault
from gitops_ctl.render.renderer import Pass, Rendered, Renderer, no_named_children
from gitops_ctl.render.selectors import selects
from gitops_ctl.render.target import destination, name_suffix

_MOST_LABELS = 8


def matches(profile: Object, target: Object) -> bool:
    is_local = profile["metadata"]["namespace"] == target["metadata"]["namespace"]
    return is_local and selects(profile["spec"].get("targetSelector", {}), labels(target))


def binding(profile: Object, target: Object) -> Object:
    names = [profile["metadata"]["name"], target["metadata"]["name"]]
    # The digest keeps `a-b` on `c` apart from `a` on `b-c`, and long names apart once they are cut to 63.
    name = f"{'-'.join(names)[:46].rstrip('-.')}-{digest(names)[:16]}"
    return child(
        BINDING.group_kind.key(profile["metadata"]["namespace"], name),
        version=BINDING.version,
        spec={"releaseRef": {"name": profile["spec"]["releaseRef"]["name"]}, "targetRef": {"name": names[1]}},
    )


def _own_step(profile: Object, target: Object) -> int:
    """The index of the first of `rollout.steps` that selects the Target, or their number if none does."""
    selectors = profile["spec"].get("rollout", {}).get("steps", ())
    return next(
        (index for index, each in enumerate(selectors) if selects(each, labels(target))), len(selectors)
    )


def step_by_target(profile: Object, targets: Iterable[Object]) -> dict[Key, int]:
    """The step of each matching Target. Targets that share a Website move together, in their latest step."""
    by_site: dict[tuple[str, str], list[Object]] = defaultdict(list)
    for target in targets:
        if matches(profile, target):
            by_site[destination(target), name_suffix(target)].append(target)
    steps: dict[Key, int] = {}
    for sharing in by_site.values():
        steps |= dict.fromkeys(map(Key.of, sharing), max(_own_step(profile, each) for each in sharing))
    return steps


def _render(profile: Object, targets: tuple[Object, ...]) -> tuple[dict[Key, Object], list[Problem]]:
    matched = [target for target in targets if matches(profile, target)]
    bindings = (binding(profile, target) for target in matched)
    return {Key.of(each): each for each in bindings}, list(_idle_selectors(profile, matched, targets))


def _idle_selectors(profile: Object, matched: list[Object], targets: tuple[Object, ...]) -> Iterator[Problem]:
    if not matched:
        namespace = profile["metadata"]["namespace"]
        hint = f"the Targets' labels are {_labels(targets)}" if targets else f"declare one in {namespace}"
        yield Problem(("spec", "targetSelector"), "this Profile matches no Target, so it runs nothing", hint)
        return
    if "rollout" in profile["spec"]:
        yield from _idle_steps(profile, matched)


def _idle_steps(profile: Object, matched: list[Object]) -> Iterator[Problem]:
    at = ("spec", "rollout", "steps")
    own = {Key.of(each): _own_step(profile, each) for each in matched}
    steps = step_by_target(profile, matched)
    for key, index in own.items():
        if index != steps[key]:
            message = f"{key} shares its Website with a Target of a later step, so it moves in that step"
            yield Problem((*at, index), message, "give it a `nameSuffix` or a `namespace` of its own")
    for index in sorted(set(range(len(profile["spec"]["rollout"].get("steps", ())))) - set(own.values())):
        message = "this step has no Target of its own, so the rollout skips it"
        yield Problem((*at, index), message, f"the Targets' labels are {_labels(matched)}")


def _labels(targets: Iterable[Object]) -> str:
    found = sorted({f"{key}={value}" for target in targets for key, value in labels(target).items()})
    return ", ".join(found[:_MOST_LABELS]) + (", ..." if len(found) > _MOST_LABELS else "") or "empty"


def _expand(run: Pass) -> Iterator[Rendered]:
    by_namespace: dict[str, list[Object]] = defaultdict(list)
    for key, target in run.specs[TARGET].items():
        by_namespace[key.namespace].append(target)
    # A namespace's tuple stays the same object until one of its Targets changes, so the memo can compare it.
    targets = {name: run.memo.call(name, lambda *same: same, *each) for name, each in by_namespace.items()}
    for key, profile in run.specs[PROFILE].items():
        bindings, problems = run.memo.call(key, _render, profile, targets.get(key.namespace, ()))
        run.faults += (SpecFault(key, problem, "warning", blocks_sync=False) for problem in problems)
        yield Rendered((key,), bindings)


RENDERER = Renderer(_expand, no_named_children, no_named_children)
