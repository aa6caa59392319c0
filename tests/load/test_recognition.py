import pytest

from gitops_ctl.load.recognition import identify
from gitops_ctl.model.identity import GroupKind

DEFINED = {GroupKind("example.com", "Global"): False, GroupKind("example.com", "ClusterClass"): True}


@pytest.mark.parametrize(
    ("api_version", "kind", "written", "namespace"),
    [
        ("v1", "Service", None, "tools"),
        ("v1", "Service", "other", "other"),
        ("rbac.authorization.k8s.io/v1", "ClusterRole", None, ""),
        ("example.com/v1", "Global", None, ""),
        ("example.com/v1", "ClusterClass", None, "tools"),
        ("cert-manager.io/v1", "Certificate", None, "tools"),
        ("cert-manager.io/v1", "ClusterIssuer", None, ""),
        ("postgresql.cnpg.io/v1", "Cluster", None, "tools"),
    ],
)
def test_a_default_namespace_goes_to_namespaced_objects_that_have_none(api_version, kind, written, namespace):
    document = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": written}}
    assert identify(document, DEFINED, None, "tools").namespace == namespace
