"""Which hooks are read, and under which name."""

import pytest

from tests.load.reading import errors, load
from tests.support.specs import config_map

ARGO, HELM = "argocd.argoproj.io/hook", "helm.sh/hook"


def hook(annotations, **metadata):
    return config_map("shop", "a") | {
        "metadata": {"namespace": "shop", "annotations": annotations, **metadata}
    }


def test_only_install_upgrade_and_sync_hooks_are_kept(repo):
    kept = [{HELM: "pre-install, pre-delete"}, {ARGO: "PostSync"}, {ARGO: "Sync", HELM: "test"}]
    left = [{HELM: "test"}, {HELM: "pre-delete,post-rollback"}, {ARGO: "SyncFail"}, {ARGO: "Skip"}]
    repo.write("specs/kept.yaml", [hook(each, name=f"kept-{n}") for n, each in enumerate(kept)])
    repo.write("specs/left.yaml", [hook(each, name=f"left-{n}") for n, each in enumerate(left)])
    snapshot = load(repo)
    assert [each.body["metadata"]["annotations"] for each in snapshot.documents.values()] == kept
    assert [each.severity for each in snapshot.diagnostics] == ["note"] * len(left)


def test_hooks_with_one_generate_name_get_fixed_names_of_their_own(repo):
    hooks = [hook({ARGO: phase}, generateName="migrate-") for phase in ("PreSync", "PostSync")]
    repo.write("specs/a.yaml", hooks)
    first = load(repo).documents.keys()
    assert [key.name[:8] for key in first] == ["migrate-"] * 2
    repo.write("specs/a.yaml", hooks[::-1])
    assert load(repo).documents.keys() == first


@pytest.mark.parametrize("annotations", [{ARGO: "PreSnyc"}, {HELM: "pre-install,pre-upgarde"}])
def test_a_mistyped_event_is_an_error_that_holds_back_the_rest_of_its_app(repo, annotations):
    repo.write("specs/hook.yaml", hook(annotations, name="migrate"))
    repo.write("specs/rest.yaml", config_map("shop", "rest"))
    snapshot = load(repo)
    (error,) = errors(snapshot)
    assert "unknown hook event" in error and "did you mean `pre" in error
    (rest,) = snapshot.documents
    assert any(barrier.is_broken for barrier in snapshot.order.barriers(rest))
