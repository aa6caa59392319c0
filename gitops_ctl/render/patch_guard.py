"""Checks a patched Deployment or Service: it is well formed, and its identity and selector are the same."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from gitops_ctl.model import well_known
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import Object
from gitops_ctl.model.quantity import Quantity, parse

_Text = Annotated[str, Meta(min_length=1)]
_Port = Annotated[int, Meta(ge=1, le=65535)]


class _Part(Struct, rename="camel"):
    """Lists the fields that we read, or that are often mistyped. The API server judges the rest."""


class _Metadata(_Part):
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


class _Named(_Part):
    name: _Text


class _ValueFrom(_Part):
    config_map_key_ref: _Named | None = None
    secret_key_ref: _Named | None = None


class _Variable(_Named):
    value: str = ""
    value_from: _ValueFrom | None = None


class _Variables(_Part):
    config_map_ref: _Named | None = None
    secret_ref: _Named | None = None


class _Resources(_Part):
    requests: dict[str, Quantity] = field(default_factory=dict)
    limits: dict[str, Quantity] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(parse(each) < 0 for each in (*self.requests.values(), *self.limits.values())):
            raise ValueError("A quantity is negative")


class _ContainerPort(_Part):
    container_port: _Port


class _Container(_Named):
    image: _Text
    command: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    ports: list[_ContainerPort] = field(default_factory=list)
    env: list[_Variable] = field(default_factory=list)
    env_from: list[_Variables] = field(default_factory=list)
    resources: _Resources = field(default_factory=_Resources)


class _SecretVolume(_Part):
    secret_name: _Text


class _Projection(_Part):
    config_map: _Named | None = None
    secret: _Named | None = None


class _Projected(_Part):
    sources: list[_Projection] = field(default_factory=list)


class _Volume(_Named):
    config_map: _Named | None = None
    secret: _SecretVolume | None = None
    projected: _Projected | None = None


class _Pod(_Part):
    containers: Annotated[list[_Container], Meta(min_length=1)]
    init_containers: list[_Container] = field(default_factory=list)
    volumes: list[_Volume] = field(default_factory=list)


class _Template(_Part):
    metadata: _Metadata
    spec: _Pod


class _RollingUpdate(_Part):
    max_surge: Annotated[int, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^[0-9]{1,9}%\Z")] = 0


class _Strategy(_Part):
    rolling_update: _RollingUpdate | None = None


class _DeploymentSpec(_Part):
    template: _Template
    replicas: Annotated[int, Meta(ge=0)] = 1
    strategy: _Strategy | None = None


class _ServicePort(_Part):
    port: _Port


class _ServiceSpec(_Part):
    ports: list[_ServicePort] = field(default_factory=list)


class _Child(_Part, forbid_unknown_fields=True):
    api_version: Any
    kind: Any
    metadata: _Metadata


class _Deployment(_Child):
    spec: _DeploymentSpec


class _Service(_Child):
    spec: _ServiceSpec


def fault(before: Object, after: Object) -> Problem | None:
    """What is wrong with `after`, which a patch made from `before`."""
    kind = before["kind"]
    try:
        msgspec.convert(after, _Deployment if kind == "Deployment" else _Service)
    except msgspec.ValidationError as error:
        hint = "quote it" if str(error).startswith("Expected `str`") else ""
        return Problem((), f"the patch leaves a malformed {kind}: {str(error).replace('$.', '')}", hint)
    was, now = _fixed(before, before), _fixed(after, before)
    for name in {**was, **now}:
        if was.get(name) != now.get(name):
            hint = "set the Website's `selector` instead" if "selector" in name else ""
            return Problem((), f"a patch cannot alter the {kind}'s {name}", hint)
    return None


def _fixed(obj: Object, original: Object) -> Object:
    """The parts that no patch may alter, by the name that an error gives them."""
    metadata, spec = dict(obj["metadata"]), obj["spec"]
    labels = metadata.pop("labels", {})
    metadata.pop("annotations", None)
    fixed = {"kind": obj["kind"], "apiVersion": obj["apiVersion"], "selector": spec.get("selector")}
    fixed |= {f"metadata.{name}": [value] for name, value in metadata.items()}  # so that null is not absent
    fixed |= {f"label {name}": labels.get(name) for name in (well_known.MANAGED_BY, well_known.SYNC)}
    if original["kind"] == "Deployment":
        pod_labels = spec["template"]["metadata"].get("labels", {})
        for name in (well_known.SYNC, well_known.MANAGED_BY, *original["spec"]["selector"]["matchLabels"]):
            fixed[f"pod label {name}"] = pod_labels.get(name)
    return fixed
