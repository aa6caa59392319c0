"""The kind HelmChart, which lives only in a repo: a release of a chart, with its values."""

import re
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from gitops_ctl.api.checking import checked
from gitops_ctl.api.definition import Fields, Rule, doc, form, rules
from gitops_ctl.model.builtin import SECRET
from gitops_ctl.model.diagnostics import Problem
from gitops_ctl.model.identity import GroupKind, Key, Object

HELM_CHART = GroupKind("gitops-ctl.dev", "HelmChart")
API_VERSION = "gitops-ctl.dev/v1alpha1"
CHART_NAME = re.compile(r"\w[-\w.]*(/\w[-\w.]*)*")
CHART_REPO = re.compile(r"(https?|oci)://[^/\s@]+(/[^\s?#]*)?")
EXACT_VERSION = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.\w]+)?")
_RANDOM_VALUES = "-random-values"

_Repo = Annotated[
    str,
    form(
        CHART_REPO.pattern,
        "an https:// or oci:// URL with no password",
        "log in with `helm repo add` or `helm registry login`",
    ),
]
_Version = Annotated[str, form(EXACT_VERSION.pattern, "an exact version", "write it like 20.1.0")]


class _Spec(Fields):
    chart: Annotated[str, Meta(min_length=1), doc("The chart's name in `repo`, or its path from this file.")]
    repo: _Repo | UnsetType = UNSET
    version: _Version | UnsetType = UNSET
    values_files: list[str] | UnsetType = UNSET
    values: dict[str, Any] | UnsetType = UNSET


_RULES = rules(
    Rule(
        "`repo` and `version` go together",
        lambda spec: ("repo" in spec) == ("version" in spec),
        server="",
        hint="give both for a remote chart, and neither for a path",
    ),
    Rule(
        "with `repo`, `chart` is the chart's name",
        lambda spec: "repo" not in spec or CHART_NAME.fullmatch(spec["chart"]),
        server="",
        at=("chart",),
    ),
    Rule(
        "`chart` is a name or a path, not a URL",
        lambda spec: "repo" in spec or "://" not in spec["chart"],
        server="",
        hint="put all but its last part under `repo`",
        at=("chart",),
    ),
)


class _Metadata(Fields):
    name: Annotated[str, Meta(max_length=53)]  # Helm's limit for a release's name
    namespace: str
    labels: dict[str, str] | UnsetType = UNSET
    annotations: dict[str, str] | UnsetType = UNSET


class _HelmChart(Fields):
    api_version: Literal["gitops-ctl.dev/v1alpha1"]
    kind: str
    metadata: _Metadata
    spec: Annotated[_Spec, _RULES]


def checked_helm_chart(body: Object) -> tuple[Object, list[Problem]]:
    return checked(body, _HelmChart)


def random_values_key(release: Key) -> Key:
    """The Secret in which the cluster keeps a release's random values."""
    return SECRET.key(release.namespace, release.name + _RANDOM_VALUES)


def keeps_random_values(key: Key) -> bool:
    return key.group_kind == SECRET and key.name.endswith(_RANDOM_VALUES)
