"""What names a Kubernetes object, whatever its API version or file."""

from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from gitops_ctl.model.nested import dig

Object = dict[str, Any]
"""A Kubernetes object as plain JSON data. Shared freely, so never changed in place."""

_canonical = msgspec.json.Encoder(order="sorted").encode


class GroupKind(NamedTuple):
    group: str
    kind: str

    @classmethod
    def parse(cls, text: str) -> "GroupKind":
        kind, _, group = text.partition(".")
        return cls(group, kind)

    @classmethod
    def defined_by(cls, crd: Object) -> "GroupKind":
        """The kind that a CRD defines. A malformed CRD gives a kind that no object has."""
        return cls(str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind")))

    def key(self, namespace: str, name: str) -> "Key":
        return tuple.__new__(Key, (*self, namespace, name))

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


class _GroupKinds(dict[tuple[str, str], GroupKind]):
    """A look-up is three times as fast as building a named tuple, and most loops ask for a key's kind."""

    def __missing__(self, pair: tuple[str, str]) -> GroupKind:
        return self.setdefault(pair, GroupKind(*pair))


_GROUP_KINDS = _GroupKinds()


class Key(NamedTuple):
    group: str
    kind: str
    namespace: str  # empty for a cluster-scoped object
    name: str

    @classmethod
    def of(cls, obj: Object) -> "Key":
        meta = obj["metadata"]
        parts = obj["apiVersion"].rpartition("/")[0], obj["kind"], meta.get("namespace", ""), meta["name"]
        return tuple.__new__(cls, parts)  # in half the time of the named tuple's own constructor

    @property
    def group_kind(self) -> GroupKind:
        return _GROUP_KINDS[self[:2]]

    @property
    def collection(self) -> tuple[str, str, str]:
        """All but the name: equal for the objects of one kind in one namespace."""
        return self[:3]

    def __str__(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}" if self.namespace else f"{self.kind}/{self.name}"


def digest(data: Any) -> str:
    """A short, stable fingerprint of JSON data. Clusters store these, so the recipe must not change."""
    return sha256(_canonical(data)).hexdigest()[:32]
