"""Which Targets a Profile matches, and its ReleaseBinding for each."""

from collections import defaultdict
from collections.abc import Iterator

from gitops_ctl.api.kinds import PROFILE, TARGET
from gitops_ctl.api.release_binding import KIND as BINDING
from gitops_ctl.model.identity import Key, Object, digest
from gitops_ctl.render.child import child
from gitops_ctl.render.renderer import Pass, Rendered, Renderer, no_named_children


def matches(profile: Object, target: Object) -> bool:
    if profile["metadata"]["namespace"] != target["metadata"]["namespace"]:
        return False
    selector = profile["spec"].get("targetSelector", {})
    labels = target["metadata"].get("labels") or {}
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _meets(labels, requirement) for requirement in selector.get("matchExpressions", ())
    )


def _meets(labels: dict[str, str], requirement: Object) -> bool:
    key, operator = requirement["key"], str(requirement["operator"])
    if operator in ("In", "NotIn"):
        return (labels.get(key) in requirement["values"]) == (operator == "In")
    return (key in labels) == (operator == "Exists")


def binding(profile: Object, target: Object) -> Object:
    names = [profile["metadata"]["name"], target["metadata"]["name"]]
    # The digest keeps `a-b` on `c` apart from `a` on `b-c`, and long names apart once they are cut to 63.
    name = f"{'-'.join(names)[:46].rstrip('-.')}-{digest(names)[:16]}"
    return child(
        BINDING.group_kind.key(profile["metadata"]["namespace"], name),
        version=BINDING.version,
        spec={"releaseRef": {"name": profile["spec"]["releaseRef"]["name"]}, "targetRef": {"name": names[1]}},
    )


def _bindings(profile: Object, targets: tuple[Object, ...]) -> dict[Key, Object]:
    bindings = (binding(profile, target) for target in targets if matches(profile, target))
    return {Key.of(each): each for each in bindings}


def _expand(run: Pass) -> Iterator[Rendered]:
    by_namespace: dict[str, list[Object]] = defaultdict(list)
    for key, target in run.specs[TARGET].items():
        by_namespace[key.namespace].append(target)
    # A namespace's tuple stays the same object until one of its Targets changes, so the memo can compare it.
    targets = {name: run.memo.call(name, lambda *same: same, *each) for name, each in by_namespace.items()}
    for key, profile in run.specs[PROFILE].items():
        yield Rendered((key,), run.memo.call(key, _bindings, profile, targets.get(key.namespace, ())))


RENDERER = Renderer(_expand, no_named_children)
