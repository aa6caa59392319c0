"""Website: one container image, served by a Deployment and a Service."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, Rule, also_under, doc, form, rules
from gitops_ctl.api.environment import Env, EnvFrom
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import Labels, ServiceName, without_labels
from gitops_ctl.api.patch import Patch
from gitops_ctl.api.resources import Resources
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.model.builtin import DEPLOYMENT, SERVICE
from gitops_ctl.model.order import Stage

DEFAULT_REPLICAS = 1
DEFAULT_PORT = 8080

# A colon after the last slash starts a tag or a digest; one before it starts a registry's port.
_PINNED = Rule(
    "pin the image; :latest is not allowed",
    lambda image: image.rfind(":") > image.rfind("/") and not image.endswith((":latest", ":")),
    "self.lastIndexOf(':') > self.lastIndexOf('/') && !self.endsWith(':latest') && !self.endsWith(':')",
    lambda image: (
        ("" if image.endswith(":latest") else "no tag means :latest; ")
        + f"name a version, as in `{image.removesuffix(':latest').removesuffix(':')}:1.2.3`, or a digest"
    ),
)
_Image = Annotated[
    str,
    Meta(min_length=1, max_length=253),
    form(
        "[A-Za-z0-9][-A-Za-z0-9._]*(:[0-9]+)?(/[-a-z0-9._]+)*(:[-A-Za-z0-9._]*)?(@[a-z0-9]+:[0-9a-f]{32,})?",
        "an image reference",
        "write it like registry.example.com/shop/site:1.2.3, with a lower-case path and any digest in full",
    ),
    rules(_PINNED),
]
_UrlPath = Annotated[
    str, Meta(max_length=1024), form("/[!-~]*", "a URL's path, without spaces", "write it like /healthz")
]
_NOT_EMPTY = Rule(
    "selector needs at least one label", bool, {"minProperties": 1}, "remove it for the default"
)


class _Patches(Fields):
    deployment: Annotated[Patch, doc("Operations on the Deployment.")] | UnsetType = UNSET
    service: Annotated[Patch, doc("Operations on the Service.")] | UnsetType = UNSET


class WebsiteSpec(Fields):
    image: Annotated[
        _Image, doc("The image, pinned by a tag or a digest. It must run as a numeric non-root user.")
    ]
    replicas: Annotated[int, Meta(ge=0, le=10), doc("How many pods to run.")] = DEFAULT_REPLICAS
    port: Annotated[int, Meta(ge=1, le=65535), doc("The port that the container listens on.")] = DEFAULT_PORT
    env: Annotated[Env, doc("Environment variables, as in a container.")] | UnsetType = UNSET
    env_from: Annotated[EnvFrom, doc("ConfigMaps and Secrets to read as variables.")] | UnsetType = UNSET
    resources: (
        Annotated[Resources, doc("Requests default to 50m of CPU and 64Mi of memory, or to a lower limit.")]
        | UnsetType
    ) = UNSET
    readiness_path: Annotated[_UrlPath, doc("A pod is ready while a GET here succeeds.")] | UnsetType = UNSET
    selector: (
        Annotated[
            Labels,
            without_labels(),
            rules(_NOT_EMPTY),
            also_under("matchLabels"),
            doc("The labels that select the pods, to keep those of an adopted Deployment."),
        ]
        | UnsetType
    ) = UNSET
    patches: (
        Annotated[
            _Patches, doc("JSON Patches. They cannot alter a kind, name, namespace, owner or selector.")
        ]
        | UnsetType
    ) = UNSET


class WebsiteStatus(CommonStatus):
    ready_replicas: Annotated[int, doc("How many pods are ready.")] | UnsetType = UNSET
    pods: Annotated[str, doc("Ready and wanted pods, such as `1/2`.")] | UnsetType = UNSET


KIND = SpecKind(
    group="web.example.com",
    kind="Website",
    plural="websites",
    description="A site: a Deployment whose pods meet the `restricted` standard, and a Service on port 80.",
    spec=WebsiteSpec,
    status=WebsiteStatus,
    columns=(Column("Image", ".spec.image"), condition_column("Available"), Column("Pods", ".status.pods")),
    finalizer="web.example.com/finalizer",
    name=ServiceName,
    immutable=("port", "selector"),
    child_kinds=(DEPLOYMENT, SERVICE),
    renderer="gitops_ctl.render.website:RENDERER",
    controller="gitops_ctl.controllers.website:Websites",
    apply_stage=Stage.WORKLOADS,
    reconcile_stage=Stage.SITES,
)
