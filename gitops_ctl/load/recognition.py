"""Works out which object a document declares.

A document that cannot be identified could be any object of its app, so an error here stops its pruning.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gitops_ctl.api.hints import closest
from gitops_ctl.api.known_kinds import BUILT_IN, NAMESPACED, misspelling
from gitops_ctl.api.names import DNS_LABEL, LABEL_RULE
from gitops_ctl.model import builtin
from gitops_ctl.model.diagnostics import FieldPath, Problem, SpecError
from gitops_ctl.model.identity import GroupKind, Key

_SUBDOMAIN = re.compile(r"(?=.{1,253}\Z)[a-z0-9]+((-+|\.)[a-z0-9]+)*")
_PATH_SEGMENT = re.compile(r"(?!\.\.?\Z)[^/%\x00-\x1f\x7f]{1,253}")
_API_VERSION = re.compile(r"(?:([a-z0-9][-a-z0-9.]{0,252})/)?[a-z][-a-z0-9]{0,62}")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]{0,62}")
# With no CRD to give its scope, a kind named like ClusterIssuer is taken as cluster-scoped, and any other as
# namespaced. `sync` checks the scope against the server before it applies or prunes.
_CLUSTER_KIND = re.compile(r"Cluster[A-Z]")
_FREELY_NAMED = {
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "PodDisruptionBudget", "Event"),
    *("APIService", "CertificateSigningRequest", "ClusterTrustBundle", "IPAddress", "LeaseCandidate"),
}
_MOVE = "move it out of the app's folder"
# Files that stray into a folder of specs: the sets of fields that give each away, what it is, and the fix.
_STRAYS = (
    (["apiVersion name version"], "a Helm Chart.yaml", "make its folder an app, or name it in a HelmChart"),
    (["name version", "dependencies", "devDependencies", "scripts"], "a package.json", _MOVE),
    (["jobs true", "jobs on"], "a GitHub Actions workflow", _MOVE),  # YAML reads the key `on` as true
    (["services"], "a Docker Compose file", _MOVE),
    (["resources namespace", "resources patches", "bases"], "a kustomization", "name it kustomization.yaml"),
    (
        ["replicaCount", "image", "global", "ingress", "service", "nameOverride", "fullnameOverride"],
        "a Helm values.yaml",
        f"list it under a HelmChart's `valuesFiles`, or {_MOVE}",
    ),
)
SOPS_RULE = "encrypt only the values: set `encrypted_regex: ^(data|stringData)$` in .sops.yaml"


def flattened(documents: list[Any], within: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Each object with its path in the file. Skips empty documents, and replaces a List by its items."""
    for index, document in enumerate(documents):
        if type(document) is dict and "items" in document and _is_list(document):
            yield from flattened(document["items"] or [], (*within, index, "items"))
        elif document is not None:
            yield (*within, index), document


def _is_list(document: dict[str, Any]) -> bool:
    kind, group = str(document.get("kind")), str(document.get("apiVersion")).rpartition("/")[0]
    of_built_ins = kind.endswith("List") and (group, kind.removesuffix("List")) in BUILT_IN
    return ((group, kind) == ("", "List") or of_built_ins) and isinstance(document["items"], list | None)


def definition(document: Any) -> tuple[GroupKind, bool] | None:
    """The kind that a CRD defines, and whether it is namespaced."""
    match document:
        case {
            "kind": builtin.CRD.kind,
            "apiVersion": "apiextensions.k8s.io/v1",
            "spec": {
                "group": str(group),
                "names": {"kind": str(kind)},
                "scope": "Namespaced" | "Cluster" as scope,
            },
        }:
            return GroupKind(group, kind), scope == "Namespaced"
    return None


def identify(
    document: Any,
    defined: Mapping[GroupKind, bool],
    scope: frozenset[str] | None,
    default_namespace: str | None = None,
) -> Key:
    """The document's key. Raises SpecError.

    `defined` says of each kind that the repo's CRDs define whether it is namespaced. `scope` is the
    namespaces that the app is limited to. An app limited to one namespace has that one as its default.
    """
    if type(document) is not dict or "kind" not in document:
        _refuse_stray(document)
    api_version = _text(document, ("apiVersion",), _API_VERSION, "write it like `v1` or `apps/v1`")
    kind = GroupKind(
        api_version.rpartition("/")[0], _text(document, ("kind",), _KIND, "write it like `Service`")
    )
    namespaced = NAMESPACED.get(kind, defined.get(kind))
    if namespaced is None and (problem := misspelling(kind, defined)):
        raise SpecError(problem)
    if kind.group == "kustomize.config.k8s.io":
        raise _error(("kind",), "this file is not named kustomization.yaml, so it is not built", "rename it")
    metadata = document.get("metadata")
    if type(metadata) is not dict:
        raise _missing(document, ("metadata",), "`metadata.name` is required")

    if kind == builtin.NAMESPACE:
        rule = DNS_LABEL, f"{LABEL_RULE}, at most 63"
    elif namespaced is None or (kind.kind in _FREELY_NAMED and kind in BUILT_IN):
        rule = _PATH_SEGMENT, "use at most 253 characters, and no `/` or `%`"
    else:
        rule = _SUBDOMAIN, "use lower-case letters, digits, `-` and `.`, at most 253"
    name = _text(metadata, ("metadata", "name"), *rule)

    namespace = ""
    if namespaced is not False and metadata.get("namespace") not in (None, ""):
        namespace = _text(metadata, ("metadata", "namespace"), DNS_LABEL, f"{LABEL_RULE}, at most 63")
    elif namespaced is not False and scope and len(scope) == 1:
        (namespace,) = scope
    elif default_namespace and (namespaced or (namespaced is None and not _CLUSTER_KIND.match(kind.kind))):
        namespace = default_namespace
    elif namespaced or (namespaced is None and closest("namespace", metadata.keys() - {"name", "namespace"})):
        hint = "add it, or set `namespace` on this app's entry under `specs` in gitops.yaml"
        raise _missing(metadata, ("metadata", "namespace"), "`metadata.namespace` is required", hint)

    key = Key(kind.group, kind.kind, namespace, name)
    if scope is not None and namespace not in scope:
        raise _error(
            ("metadata", "namespace") if namespace else ("kind",),
            f"{key} is outside this folder's namespaces" + ("" if namespace else ": it is in none"),
            f"gitops.yaml limits this folder to {', '.join(sorted(scope))}",
        )
    return key


def _refuse_stray(document: Any) -> None:
    """Says what a document with no `kind` is. Returns if it may be an object that lacks only that."""
    fields = document.keys() if type(document) is dict else set()
    if "metadata" in fields or any(closest(each, fields) for each in ("kind", "metadata")):
        return
    for signs, what, hint in _STRAYS:
        if any(fields >= set(sign.split()) for sign in signs):
            raise _error((), f"this looks like {what}, not a Kubernetes object", hint)
    if "apiVersion" not in fields:
        hint = (
            "an object has `apiVersion`, `kind` and `metadata`; move any other file out of the app's folder"
        )
        raise _error((), "this is not a Kubernetes object", hint)


def _text(parent: dict[str, Any], path: tuple[str, ...], pattern: re.Pattern[str], rule: str) -> str:
    value = parent.get(path[-1])
    if type(value) is str and pattern.fullmatch(value):
        return value
    field = ".".join(path)
    if value is None:
        raise _missing(parent, path, f"`{field}` is required")
    if not isinstance(value, str):
        raise _error(path, f"`{field}` must be a string", "quote it")
    if value.startswith("ENC["):
        raise _error(path, f"`{field}` is encrypted", SOPS_RULE)
    if "{{" in value or "${" in value:
        raise _error(path, f"`{field}` holds an unfilled template placeholder", "fill it in")
    raise _error(path, f"`{field}` is not valid", rule)


def _missing(parent: dict[str, Any], path: tuple[str, ...], message: str, hint: str = "") -> SpecError:
    if "generateName" in parent and path[-1] == "name":
        return _error(path, message, "an object with `generateName` could never be found again")
    if path[-1] not in parent and (typo := closest(path[-1], parent.keys() - {"name", "namespace"})):
        message, hint = f"unknown field `{typo}`", f"did you mean `{path[-1]}`?"
        return SpecError(Problem((*path[:-1], typo), message, hint, of_key=True))
    return _error(path, message, hint)


def _error(path: FieldPath, message: str, hint: str) -> SpecError:
    return SpecError(Problem(path, message, hint))
