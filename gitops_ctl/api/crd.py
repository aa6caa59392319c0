"""A kind's CustomResourceDefinition."""

from gitops_ctl.api.definition import tree
from gitops_ctl.api.kind import Column, Kind, RecordKind
from gitops_ctl.api.schema import schema_of
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Object

REVISION = 2
"""Raise it whenever a CRD changes: a sync never replaces a CRD of a higher revision."""
REVISION_ANNOTATION = "gitops-ctl.dev/crd-revision"

_AGE = Column("Age", ".metadata.creationTimestamp", "date")


def crd(kind: Kind) -> Object:
    is_record = isinstance(kind, RecordKind)
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        **({} if is_record else {"subresources": {"status": {}}}),
        "additionalPrinterColumns": [
            {"name": name, "type": type_, "jsonPath": path} for name, path, type_ in (*kind.columns, _AGE)
        ],
        "schema": {"openAPIV3Schema": _schema(kind)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": kind.crd_name,
            "labels": {well_known.MANAGED_BY: well_known.TOOL},
            "annotations": {REVISION_ANNOTATION: str(REVISION)},
        },
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {
                "kind": kind.kind,
                "listKind": f"{kind.kind}List",
                "plural": kind.plural,
                "singular": kind.kind.lower(),
                **({} if is_record else {"categories": ["gitops"]}),
            },
            "versions": [version],
        },
    }


def _schema(kind: Kind) -> Object:
    spec = tree(kind.document).fields["spec"]
    properties: Object = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object", "properties": {"name": schema_of(tree(kind.name))}},
        "spec": schema_of(spec),
        **({"status": schema_of(tree(kind.status))} if kind.status else {}),
    }
    if kind.immutable:
        properties["spec"].setdefault("x-kubernetes-validations", []).extend(map(_immutable, kind.immutable))
    schema = {"type": "object", "description": kind.description, "properties": properties}
    return {**schema, "required": ["spec"]} if spec.required else schema


def _immutable(name: str) -> Object:
    # On the spec, since a rule on the field itself does not run when the field is added or removed.
    new, old = f"self.{name}", f"oldSelf.{name}"
    return {
        "rule": f"has({new}) ? has({old}) && {new} == {old} : !has({old})",
        "message": f"{name} is immutable",
        "fieldPath": f".{name}",
    }
