"""Reading an object's name as a person types it on the command line."""

from gitops_ctl.api.hints import closest
from gitops_ctl.api.kinds import KINDS
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key


def parse_object(discovery: Discovery, text: str, namespace: str = "") -> Key:
    """The kind may be in any case, in the plural, or with its group. KIND/NAME is in `namespace`."""
    word, *place = text.split("/")
    if len(place) not in (1, 2) or any(part in ("", ".", "..") for part in place):
        raise Fatal(f"write {text!r} as KIND/NAMESPACE/NAME, or as KIND/NAME if it is cluster-scoped")
    kind, dot, group = word.lower().partition(".")
    found = [
        each
        for each in discovery
        if kind in (each.group_kind.kind.lower(), each.plural) and (not dot or group == each.group_kind.group)
    ]
    found = [each for each in found if each.group_kind in KINDS or not each.group_kind.group] or found
    if not found:
        near = closest(word, (each.group_kind.kind for each in discovery))
        raise Fatal(f"this cluster has no kind {word!r}" + (f": did you mean {near}?" if near else ""))
    if len(found) > 1:
        raise Fatal(f"{word} may be {' or '.join(str(each.group_kind) for each in found)}: write which")
    resource = found[0]
    if resource.namespaced and namespace and len(place) == 1:
        place.insert(0, namespace)
    if resource.namespaced != (len(place) == 2):
        form = "NAMESPACE/NAME" if resource.namespaced else "NAME"
        raise Fatal(f"write {text!r} as {resource.group_kind.kind}/{form}")
    return resource.group_kind.key(place[0] if resource.namespaced else "", place[-1])
