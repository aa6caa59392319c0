"""The nested fields of a Website: mounts, exposure, autoscaling and the migration."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, Rule, doc, form, rules
from gitops_ctl.api.names import Annotations, HostName, NamespacedName, ObjectName
from gitops_ctl.api.resources import Memory

DEFAULT_RETRIES = 2
DEFAULT_MIN_PODS = 1
DEFAULT_CPU_PERCENT = 70

_SOURCES = ("configMap", "secret", "claim", "emptyDir")
_MOST_PODS = 1000

Command = Annotated[list[str], Meta(min_length=1)]
UrlPath = Annotated[
    str, Meta(max_length=1024), form("/[!-~]*", "a URL's path, without spaces", "write it like /healthz")
]
_MountPath = Annotated[
    str,
    Meta(max_length=1024),
    form("(/[ -.0-9;-~]+)+/?", "an absolute path without `:`", "write it like /etc/app"),
]
_SubPath = Annotated[
    str,
    Meta(max_length=1024),
    form(
        "[.]?[ -\\-0-~][ -.0-~]*(/[.]?[ -\\-0-~][ -.0-~]*)*",
        "a relative path without `..`",
        "write it like nginx.conf",
    ),
]


class _EmptyDir(Fields):
    medium: Annotated[Literal["Memory"], doc("Keep the files in memory.")] | UnsetType = UNSET
    size_limit: Annotated[Memory, doc("The most that it may hold.")] | UnsetType = UNSET


class _Mount(Fields):
    path: Annotated[_MountPath, doc("Where the container sees it.")]
    config_map: Annotated[ObjectName, doc("A ConfigMap, with a file for each key.")] | UnsetType = UNSET
    secret: Annotated[ObjectName, doc("A Secret, with a file for each key.")] | UnsetType = UNSET
    claim: Annotated[ObjectName, doc("A PersistentVolumeClaim.")] | UnsetType = UNSET
    empty_dir: (
        Annotated[_EmptyDir, doc("A folder that lasts as long as the pod. Write `{}`.")] | UnsetType
    ) = UNSET
    sub_path: Annotated[_SubPath, doc("Mount only this file or folder of the source.")] | UnsetType = UNSET
    read_only: Annotated[bool, doc("Forbid writing to a claim.")] | UnsetType = UNSET


_ONE_SOURCE = Rule(
    "a mount needs exactly one of configMap, secret, claim and emptyDir",
    lambda mount: sum(source in mount for source in _SOURCES) == 1,
    {"oneOf": [{"required": [source]} for source in _SOURCES]},
    "write it like {path: /etc/app, configMap: settings} or {path: /cache, emptyDir: {}}",
)
_UNIQUE_PATHS = Rule(
    "each path can be mounted only once",
    lambda mounts: len({mount["path"] for mount in mounts}) == len(mounts),
    {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["path"]},
)
Mounts = Annotated[list[Annotated[_Mount, rules(_ONE_SOURCE)]], Meta(max_length=64), rules(_UNIQUE_PATHS)]


class _Expose(Fields):
    host: Annotated[HostName, doc("The host name that requests come for.")]
    path: Annotated[UrlPath, doc("Take only the requests under this path. Default: `/`.")] | UnsetType = UNSET
    tls_secret: Annotated[ObjectName, doc("The Secret with the Ingress's certificate.")] | UnsetType = UNSET
    ingress_class: Annotated[ObjectName, doc("The Ingress's class. Default: the cluster's.")] | UnsetType = (
        UNSET
    )
    annotations: (
        Annotated[Annotations, doc("For the Ingress or HTTPRoute, such as cert-manager's.")] | UnsetType
    ) = UNSET
    gateway: (
        Annotated[
            NamespacedName, doc("A Gateway, as `name` or `namespace/name`. Gives an HTTPRoute instead.")
        ]
        | UnsetType
    ) = UNSET


def _not_with_gateway(name: str, hint: str) -> Rule:
    return Rule(
        f"{name} is for an Ingress, and cannot be set with gateway",
        lambda expose: not ("gateway" in expose and name in expose),
        f"!(has(self.gateway) && has(self.{name}))",
        hint,
        at=(name,),
    )


Expose = Annotated[
    _Expose,
    rules(
        _not_with_gateway("tlsSecret", "the certificate belongs on the Gateway's listener"),
        _not_with_gateway("ingressClass", "remove it"),
    ),
]


class _Autoscale(Fields, kw_only=True):
    min: Annotated[int, Meta(ge=1, le=_MOST_PODS), doc("The fewest pods.")] = DEFAULT_MIN_PODS
    max: Annotated[int, Meta(ge=1, le=_MOST_PODS), doc("The most pods.")]
    cpu: Annotated[int, Meta(ge=1, le=1000), doc("The CPU use to aim for, in percent of the request.")] = (
        DEFAULT_CPU_PERCENT
    )


Autoscale = Annotated[
    _Autoscale,
    rules(
        Rule(
            "min must not be above max",
            lambda each: each["min"] <= each["max"],
            "self.min <= self.max",
            at=("min",),
        )
    ),
]


class Migrate(Fields):
    command: Annotated[Command, doc("The program and its arguments. It replaces the image's entrypoint.")]
    retries: Annotated[int, Meta(ge=0, le=10), doc("How often a failed run is tried again.")] = (
        DEFAULT_RETRIES
    )
