"""One of our kinds: its names, its definition, and the offline check of a document."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from msgspec import UNSET, Struct, UnsetType, defstruct

from gitops_ctl.api.checking import checked
from gitops_ctl.api.definition import Fields, doc, rules, tree
from gitops_ctl.api.names import VALID_KEYS, LabelValue, NamespaceName, ObjectName
from gitops_ctl.api.status import CommonStatus
from gitops_ctl.model.builtin import CRD
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import GroupKind, Key, Object
from gitops_ctl.model.order import Stage

_ANNOTATION_KEYS = VALID_KEYS._replace(holds=lambda key: VALID_KEYS.holds(key.lower()))
# Only the API server checks these fields.
_OTHER_METADATA = (
    "generateName",
    "ownerReferences",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
)


class Column(NamedTuple):
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"


def condition_column(condition: str = "Ready") -> Column:
    return Column("Ready", f'.status.conditions[?(@.type=="{condition}")].status')


class _Metadata(Fields):
    namespace: NamespaceName | UnsetType = UNSET
    labels: Annotated[dict[str, LabelValue], rules(VALID_KEYS)] | UnsetType = UNSET
    annotations: Annotated[dict[str, str], rules(_ANNOTATION_KEYS)] | UnsetType = UNSET
    finalizers: list[str] | UnsetType = UNSET


@dataclass(frozen=True, eq=False, kw_only=True)
class Kind:
    """A custom resource of ours. One that users declare is a `SpecKind`."""

    group: str
    kind: str
    plural: str
    description: str
    spec: Any  # a Fields struct, perhaps annotated with rules; None where only the tool makes the object
    status: type[Struct] | None
    columns: tuple[Column, ...]
    namespaced: bool = True
    finalizer: str | None = None
    name: Any = ObjectName  # the form of metadata.name
    immutable: tuple[str, ...] = ()  # fields of the spec
    version: str = "v1alpha1"

    def __post_init__(self) -> None:
        if not isinstance(self, RecordKind) and (self.spec is not None) != isinstance(self, SpecKind):
            raise TypeError(f"{self.kind} must be a SpecKind if it has a spec, and a plain Kind if not")

    @cached_property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}"

    @cached_property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    @cached_property
    def crd_key(self) -> Key:
        return CRD.key("", self.crd_name)

    @cached_property
    def document(self) -> type:
        """The definition of a whole document."""
        name = ("name", Annotated[self.name, doc(f"The {self.kind}'s name.")])
        others = [(each, Any, UNSET) for each in _OTHER_METADATA]
        metadata = defstruct("Metadata", [name, *others], bases=(_Metadata,), kw_only=True)
        needs_spec = self.spec and any(each.required for each in tree(self.spec).fields.values())
        spec = ("spec", self.spec) if needs_spec else ("spec", self.spec or Fields, UNSET)
        fields = [("api_version", str), ("kind", str), ("metadata", metadata), spec, ("status", Any, UNSET)]
        return defstruct(self.kind, fields, bases=(Fields,))

    def check(self, body: Object) -> tuple[Object, list[Problem]]:
        """The document with defaults filled in and quantities normalised, and all its problems."""
        if not isinstance(self, SpecKind):
            message = f"the kind {self.kind} cannot be declared in Git"
            return body, [Problem(("kind",), message, "remove it: gitops-ctl writes its own")]
        clean, problems = checked(body, self.document)
        for field, right in (("kind", self.kind), ("apiVersion", self.api_version)):
            if isinstance(found := clean.get(field), str) and found != right:
                message = f"`{found}` is not the {field} of a {self.kind}"
                problems.insert(0, Problem((field,), message, f"did you mean `{right}`?"))
        clean.pop("status", None)
        clean.setdefault("spec", {})
        if not self.namespaced and not problems:
            clean["metadata"].pop("namespace", None)  # as the API server does
        return clean, problems


class RecordKind(Kind):
    """A kind that the tool writes whole, in one request: it has no controller and no status subresource."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SpecKind(Kind):
    """A kind that users declare, with every part that the tool needs to render and run it.

    The renderer and the controller are given as `module:name`, so that offline commands import no
    controller. `render/expansion.py` and `controllers/all_kinds.py` resolve them when they are imported.
    """

    status: type[CommonStatus]
    child_kinds: tuple[GroupKind, ...]  # every kind that a spec of this kind can yield directly
    renderer: str
    controller: str
    apply_stage: Stage  # when a sync applies the spec
    reconcile_stage: Stage  # when its controller runs
