from dataclasses import fields, replace

import pytest

from gitops_ctl.api import website
from gitops_ctl.api.kind import Kind
from gitops_ctl.api.kinds import SPEC_KINDS
from gitops_ctl.api.order import stage_of
from gitops_ctl.model.identity import GroupKind, Key
from gitops_ctl.model.order import Stage
from gitops_ctl.render import expansion
from tests.support import specs


def test_a_kind_with_a_spec_cannot_be_defined_without_its_other_parts():
    with pytest.raises(TypeError, match="must be a SpecKind"):
        Kind(**{each.name: getattr(website.KIND, each.name) for each in fields(Kind)})


def test_a_kind_must_name_a_renderer():
    with pytest.raises(TypeError, match="is not a Renderer"):
        expansion.renderer_of(replace(website.KIND, renderer="gitops_ctl.render.website:children"))


def test_a_renderer_cannot_yield_a_kind_that_the_daemon_would_not_watch(monkeypatch):
    monkeypatch.setitem(SPEC_KINDS, website.KIND.group_kind, replace(website.KIND, child_kinds=()))
    site = specs.website("a", "w")
    with pytest.raises(TypeError, match="missing from the child_kinds of Website"):
        expansion.Expander().expand({Key.of(site): site}, {})


def test_each_kind_comes_after_the_kinds_that_yield_it():
    order = [kind.kind for kind in SPEC_KINDS]
    assert order.index("Profile") < order.index("ReleaseBinding") < order.index("Website")


@pytest.mark.parametrize(
    ("kind", "namesake", "stage"),
    [
        ("Service", "Service.serving.knative.dev", Stage.RULES),
        ("Role.rbac.authorization.k8s.io", "Role.iam.aws.upbound.io", Stage.RULES),
        ("Release.solar.opendefense.cloud", "Release.helm.crossplane.io", Stage.RULES),
        ("Namespace", "Namespace.servicebus.azure.com", Stage.NAMESPACES),
    ],
)
def test_the_stage_goes_by_group_and_kind(kind, namesake, stage):
    assert stage_of(GroupKind.parse(kind).key("a", "b")) == stage
    assert stage_of(GroupKind.parse(namesake).key("a", "b")) == Stage.WORKLOADS
