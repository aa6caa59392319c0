"""The CRDs on a real API server, which must judge a spec as the offline check does."""

import pytest

from gitops_ctl.api.crd import REVISION, REVISION_ANNOTATION, crd
from gitops_ctl.api.kinds import ALL_KINDS, KINDS
from gitops_ctl.model.identity import digest
from tests.api.cases import BY_NAME, FULL_SITE, INVALID, VALID, check, document, mutants, site
from tests.support.cluster import ApiFailure, Resource
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def _installed(session_cluster):
    for kind in KINDS.values():
        session_cluster.apply(crd(kind), manager="gitops-ctl")
    for kind in KINDS.values():
        eventually(lambda kind=kind: session_cluster.list(str(kind.group_kind)) == [])


@pytest.fixture
def server(_installed, cluster):
    return cluster


def stored(server, body):
    """The spec that the server would store, or its reason to refuse."""
    kind = BY_NAME[body["kind"]]
    path = Resource(kind.api_version, kind.kind, kind.plural).path(body["metadata"].get("namespace"))
    try:
        return server.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", body)["spec"]
    except ApiFailure as failure:
        assert failure.status in (400, 422), failure
        return failure.message


def disagreement(server, body):
    clean, problems = check(body)
    answer = stored(server, body)
    if bool(problems) != isinstance(answer, str):
        return body, problems, answer
    if not problems and (
        check({**body, "spec": answer})[0] != clean or stored(server, clean) != clean["spec"]
    ):
        return body, clean, answer
    return None


def test_the_server_and_the_check_agree_on_the_listed_cases(server):
    bodies = [*VALID, *(body for body, _, _ in INVALID)]
    assert [found for body in bodies if (found := disagreement(server, body))] == []


def test_the_server_and_the_check_agree_on_seeded_cases(server):
    bodies = list(mutants(seed=2, count=500))
    assert 50 < sum(not check(body)[1] for body in bodies) < 450
    assert [found for body in bodies if (found := disagreement(server, body))] == []


def test_the_server_says_to_pin_the_image(server):
    assert "pin the image; :latest is not allowed" in stored(server, site(image="site:latest"))


def test_an_apply_keeps_a_patch_whose_value_is_null(server):
    body = document("Target", {"patch": [{"op": "add", "path": "/env", "value": None}]})
    assert server.apply(body, dry_run=True)["spec"] == body["spec"]


@pytest.mark.parametrize(
    ("before", "after", "field"),
    [
        ({}, {"port": 80}, "port"),
        ({"port": 80}, {}, "port"),
        ({}, {"selector": {"app": "a"}}, "selector"),
        ({"selector": {"app": "a"}}, {}, "selector"),
        ({"selector": {"app": "a"}}, {"selector": {"app": "a", "tier": "b"}}, "selector"),
    ],
)
def test_a_websites_port_and_selector_cannot_be_changed_added_or_removed(server, before, after, field):
    server.apply(site(**before))
    with pytest.raises(ApiFailure, match=f"{field} is immutable"):
        server.apply(site(**after))
    assert server.apply(site(**before, image="site:2"))["spec"]["image"] == "site:2"


def test_a_releases_template_may_change_its_port(server):
    for port in (80, 81):
        release = document("Release", {"uniqueName": "shop", "template": {**FULL_SITE, "port": port}})
        assert server.apply(release)["spec"]["template"]["port"] == port


def test_a_websites_status_fills_its_columns(server):
    server.apply(site())
    conditions = [{"type": "Ready", "status": "True"}, {"type": "Available", "status": "False"}]
    server.patch(site(), {"status": {"pods": "1/2", "conditions": conditions}}, subresource="status")
    table = server.request(
        "GET",
        "/apis/web.example.com/v1alpha1/namespaces/default/websites",
        accept="application/json;as=Table;g=meta.k8s.io;v=v1",
    )
    assert [each["name"] for each in table["columnDefinitions"]] == ["Name", "Image", "Ready", "Pods", "Age"]
    assert table["rows"][0]["cells"][:4] == ["example", "site:1", "False", "1/2"]


def test_a_git_sync_needs_no_spec_and_keeps_its_whole_status(server):
    record = {"apiVersion": "gitops-ctl.dev/v1alpha1", "kind": "GitSync", "metadata": {"name": "example"}}
    status = {
        **dict.fromkeys(("revision", "attemptedRevision", "source", "cluster", "suspended"), "text"),
        "kinds": ["Deployment.apps"],
        "counts": {"declared": 3, "failed": 1, "held": 1},
        "errors": ["text"],
        "held": [{"object": "Namespace/a", "reason": "text", "approval": "Namespace/a"}],
        "startedJobs": {"a/b": "text"},
    }
    server.apply(record)
    assert server.patch(record, {"status": status}, subresource="status")["status"] == status


def test_a_changed_crd_needs_a_higher_revision():
    crds = [crd(kind) for kind in ALL_KINDS.values()]
    assert {each["metadata"]["annotations"][REVISION_ANNOTATION] for each in crds} == {str(REVISION)}
    # If this fails, raise REVISION, and then put the new pair here.
    assert (REVISION, digest(crds)) == (2, "5b70b96055d9219c2951d631299cac46")
