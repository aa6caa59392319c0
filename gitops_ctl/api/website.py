"""Website: one container image, served by a Deployment and a Service."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.definition import Fields, Rule, also_under, doc, form, rules
from gitops_ctl.api.environment import Env, EnvFrom
from gitops_ctl.api.kind import Column, SpecKind, condition_column
from gitops_ctl.api.names import Annotations, Labels, ObjectName, ServiceName, without_labels
from gitops_ctl.api.patch import Patch
from gitops_ctl.api.resources import Resources
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.api.website_parts import Autoscale, Command, Expose, Migrate, Mounts, UrlPath
from gitops_ctl.model.builtin import AUTOSCALER, DEPLOYMENT, JOB, SERVICE
from gitops_ctl.model.identity import GroupKind
from gitops_ctl.model.order import Stage

DEFAULT_REPLICAS = 1
DEFAULT_PORT = 8080

INGRESS = GroupKind("networking.k8s.io", "Ingress")
HTTP_ROUTE = GroupKind("gateway.networking.k8s.io", "HTTPRoute")
DISRUPTION_BUDGET = GroupKind("policy", "PodDisruptionBudget")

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
_NOT_EMPTY = Rule(
    "selector needs at least one label", bool, {"minProperties": 1}, "remove it for the default"
)


class _Patches(Fields):
    deployment: Annotated[Patch, doc("Operations on the Deployment.")] | UnsetType = UNSET
    service: Annotated[Patch, doc("Operations on the Service.")] | UnsetType = UNSET


class WebsiteFields(Fields):
    image: Annotated[
        _Image, doc("The image, pinned by a tag or a digest. It must run as a numeric non-root user.")
    ]
    command: Annotated[Command, doc("Replaces the image's entrypoint.")] | UnsetType = UNSET
    args: Annotated[list[str], doc("Replaces the image's arguments.")] | UnsetType = UNSET
    replicas: Annotated[int, Meta(ge=0, le=10), doc("How many pods to run, unless `autoscale` is set.")] = (
        DEFAULT_REPLICAS
    )
    port: Annotated[int, Meta(ge=1, le=65535), doc("The port that the container listens on.")] = DEFAULT_PORT
    env: Annotated[Env, doc("Environment variables, as in a container.")] | UnsetType = UNSET
    env_from: Annotated[EnvFrom, doc("ConfigMaps and Secrets to read as variables.")] | UnsetType = UNSET
    resources: (
        Annotated[Resources, doc("Requests default to 50m of CPU and 64Mi of memory, or to a lower limit.")]
        | UnsetType
    ) = UNSET
    worker: (
        Annotated[bool, doc("True if it takes no requests: no port, Service or default probe.")] | UnsetType
    ) = UNSET
    readiness_path: (
        Annotated[UrlPath, doc("A pod is ready while a GET here succeeds. Default: while its port is open.")]
        | UnsetType
    ) = UNSET
    liveness_path: (
        Annotated[UrlPath, doc("A container restarts when a GET here fails. It has 5 minutes to start.")]
        | UnsetType
    ) = UNSET
    service_account_name: (
        Annotated[ObjectName, doc("The ServiceAccount that the pods run as.")] | UnsetType
    ) = UNSET
    image_pull_secrets: (
        Annotated[list[ObjectName], doc("The names of Secrets with registry credentials.")] | UnsetType
    ) = UNSET
    pod_annotations: Annotated[Annotations, doc("Annotations for the pods.")] | UnsetType = UNSET
    read_only_root: (
        Annotated[bool, doc("Makes the image's files read-only, with a writable `/tmp`.")] | UnsetType
    ) = UNSET
    mounts: Annotated[Mounts, doc("Files and folders for the container.")] | UnsetType = UNSET
    expose: (
        Annotated[Expose, doc("Routes outside requests to the site, with an Ingress or an HTTPRoute.")]
        | UnsetType
    ) = UNSET
    autoscale: Annotated[Autoscale, doc("Scales by CPU use, with a HorizontalPodAutoscaler.")] | UnsetType = (
        UNSET
    )
    highly_available: (
        Annotated[bool, doc("Spreads the pods over nodes and zones. A drain evicts one at a time.")]
        | UnsetType
    ) = UNSET
    migrate: (
        Annotated[
            Migrate, doc("A Job that must succeed, once for each image, before that image is rolled out.")
        ]
        | UnsetType
    ) = UNSET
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


_NOT_A_WORKER = "!has(self.worker) || !self.worker"
WebsiteSpec = Annotated[
    WebsiteFields,
    rules(
        Rule(
            "a worker has no Service to expose",
            lambda spec: not (spec.get("worker") and "expose" in spec),
            f"{_NOT_A_WORKER} || !has(self.expose)",
            "remove `expose` or `worker`",
            at=("expose",),
        ),
        Rule(
            "a worker has no Service to patch",
            lambda spec: not (spec.get("worker") and "service" in spec.get("patches", ())),
            f"{_NOT_A_WORKER} || !has(self.patches) || !has(self.patches.service)",
            "remove `patches.service` or `worker`",
            at=("patches", "service"),
        ),
    ),
]


class WebsiteStatus(CommonStatus):
    ready_replicas: Annotated[int, doc("How many pods are ready.")] | UnsetType = UNSET
    pods: Annotated[str, doc("Ready and wanted pods, such as `1/2`.")] | UnsetType = UNSET
    migrations: (
        Annotated[list[str], doc("The names of the latest migration Jobs that succeeded.")] | UnsetType
    ) = UNSET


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
    child_kinds=(DEPLOYMENT, SERVICE, INGRESS, HTTP_ROUTE, AUTOSCALER, DISRUPTION_BUDGET, JOB),
    renderer="gitops_ctl.render.website:RENDERER",
    controller="gitops_ctl.controllers.website:Websites",
    apply_stage=Stage.WORKLOADS,
    reconcile_stage=Stage.SITES,
)
