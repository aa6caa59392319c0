"""The keys of gitops.yaml, and what each value may be."""

import re
from collections.abc import Callable
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, Rule, form, normalised, rules
from gitops_ctl.api.known_kinds import NAMESPACED
from gitops_ctl.api.names import DNS_LABEL, LABEL_RULE
from gitops_ctl.api.patch import Patch
from gitops_ctl.api.profile import LabelSelector
from gitops_ctl.config.paths import tidy_path

FOLDER = "$folder"
"""In an entry whose path has a `*`, stands for the name of each folder that the `*` matches."""

# For the kinds that hold data: how many names follow the kind in an approval.
_APPROVAL_NAMES = {"PersistentVolumeClaim": 2, "PersistentVolume": 1, "Namespace": 1}
_KIND = r"[A-Z][A-Za-z0-9]*(\.[-a-z0-9.]+)?"
_PERMISSION_FORM = (
    "write a namespaced kind such as `ResourceQuota`, or `ClusterRole/name` to let it bind that role"
)


def _must(holds: Callable[[str], object], message: str, hint: str | Callable[[str], str]) -> Meta:
    return rules(Rule(message, holds, server="", hint=hint))


def _label(longest: int, placeholder: str = "") -> Meta:
    def holds(text: str) -> bool:
        name = text.replace(placeholder, "a") if placeholder else text
        return bool(DNS_LABEL.fullmatch(name)) and len(name) <= longest

    return _must(holds, "this is not a valid name", f"{LABEL_RULE}, at most {longest}")


def _is_inside_repo(text: str) -> bool:
    parts = tidy_path(text).lower().split("/")
    return parts[0] not in ("", "..") and ".git" not in parts and not re.match(r"[A-Za-z]:", text)


def _has_sound_wildcard(text: str) -> bool:
    return "?" not in text and text.count("*") == tidy_path(text).split("/").count("*") <= 1


def _fits_its_kind(approval: str) -> bool:
    kind, *names = approval.split("/")
    return _APPROVAL_NAMES.get(kind, len(names)) == len(names)


def _is_namespaced(permission: str) -> bool:
    return all(
        namespaced for known, namespaced in NAMESPACED.items() if permission in (known.kind, str(known))
    )


def _approval_form(approval: str) -> str:
    return f"write `{approval.partition('/')[0]}/{'namespace/' * (approval.count('/') == 1)}name`"


_Path = Annotated[
    str,
    Meta(min_length=1),
    _must(str.isprintable, "this is not a path", "name a folder or a file"),
    _must(_is_inside_repo, "this path is outside the repo's files", "write it relative to gitops.yaml"),
    normalised(tidy_path),
]
_Approval = Annotated[
    str,
    form(
        r"[A-Z*][-A-Za-z0-9*]*(/[^/?\[\s]+){1,2}",
        "an approval",
        "write `Kind/name` or `Kind/namespace/name`; `*` matches any text",
    ),
    _must(_fits_its_kind, "this approval can match no object of its kind", _approval_form),
]
_Namespace = Annotated[str, _label(63, FOLDER)]
_Channel = Annotated[
    str,
    _must(
        lambda text: DNS_LABEL.fullmatch(text.replace(FOLDER, "a")),
        "this is not a channel's name",
        "a channel is a name; its URL goes in the variable GITOPS_CTL_NOTIFY_<NAME>",
    ),
]
_Kind = Annotated[str, form(_KIND, "a kind", "write it like `ScaledObject`, or `Kind.group`")]
_Permission = Annotated[
    str,
    form(
        rf"({_KIND}|ClusterRole/[^/\s]+)",
        "a kind or a ClusterRole",
        _PERMISSION_FORM,
    ),
    _must(_is_namespaced, "a limited app can declare nothing cluster-scoped", _PERMISSION_FORM),
]
_Remote = Annotated[
    str,
    form(
        r"((https?|oci)://[^/\s@]+|ssh://[^/\s]+|[-\w]+@[^/\s:]+:[^/\s]*)(/\S*)?",
        "the start of a URL, with no password",
        "write it like https://charts.example.com/ or oci://registry.example.com/charts/",
    ),
]
_Pointer = Annotated[str, form("(/([^/~]|~[01])*)+", "a JSON Pointer", "write it like /spec/replicas")]
_Version = Annotated[
    str,
    form(r"v?1\.[0-9]+(\.[0-9]+)?", "a Kubernetes version", 'write it like "1.34"'),
    normalised(lambda text: ".".join(text.removeprefix("v").split(".")[:2])),
]


class _Entry(Fields):
    path: Annotated[
        _Path,
        _must(
            _has_sound_wildcard, "this wildcard is not supported", "use one `*`, for a folder's whole name"
        ),
    ]
    name: Annotated[str, _label(63, FOLDER)] | UnsetType = UNSET
    namespace: _Namespace | UnsetType = UNSET
    namespaces: Annotated[list[_Namespace], Meta(min_length=1)] | UnsetType = UNSET
    allow: list[_Permission] | UnsetType = UNSET
    depends_on: list[str] | UnsetType = UNSET
    notify: list[_Channel] | UnsetType = UNSET
    for_each_team: LabelSelector | UnsetType = UNSET


class _Target(Fields):
    kind: str
    group: str | UnsetType = UNSET
    namespace: str | UnsetType = UNSET
    name: str | UnsetType = UNSET


class _Patch(Fields):
    target: _Target
    patch: Patch


class _Ignore(Fields):
    target: _Target
    paths: list[_Pointer] | UnsetType = UNSET
    managers: list[Annotated[str, Meta(min_length=1)]] | UnsetType = UNSET


_IGNORES_SOMETHING = Rule(
    "this rule names nothing to ignore",
    lambda rule: rule.get("paths") or rule.get("managers"),
    server="",
    hint="give it `paths`, `managers` or both",
)


class _Prune(Fields):
    allow: list[_Approval] | UnsetType = UNSET
    disposable: list[_Kind] | UnsetType = UNSET


class _Cluster(Fields):
    """The keys that can stand both at the top and under a cluster."""

    context: str | UnsetType = UNSET
    specs: list[_Entry] | UnsetType = UNSET
    patches: list[_Patch] | UnsetType = UNSET
    prune: _Prune | UnsetType = UNSET
    kubernetes_version: _Version | UnsetType = UNSET
    remotes: list[_Remote] | UnsetType = UNSET
    notify: list[_Channel] | UnsetType = UNSET
    ignore: list[Annotated[_Ignore, rules(_IGNORES_SOMETHING)]] | UnsetType = UNSET


_CLUSTER_NAMES = Rule("this is not a valid name", DNS_LABEL.fullmatch, "", LABEL_RULE, each_key=True)
_NO_WILDCARD = _must(lambda text: not re.search(r"[*?]", text), "this path cannot have wildcards", "")


class SettingsFile(_Cluster):
    name: Annotated[str, _label(40)] | UnsetType = UNSET
    rendered: Annotated[_Path, _NO_WILDCARD] = "rendered"
    require_rendered: bool = False
    clusters: Annotated[dict[str, _Cluster], rules(_CLUSTER_NAMES)] | UnsetType = UNSET
