"""An app with `forEachTeam`."""

import pytest

from gitops_ctl.load.loader import Loader
from gitops_ctl.model.identity import Key
from tests.load.reading import VersionedTree, errors, load
from tests.support.specs import config_map, document, team

BLOGS = Key("", "ConfigMap", "blog", "policy")


@pytest.fixture
def teams(repo):
    repo.settings(specs=["specs", {"path": "baseline", "forEachTeam": {}}])
    repo.write("specs/shop.yaml", team("shop", labels={"tier": "prod"}))
    repo.write("specs/blog.yaml", team("blog"))
    role = document("rbac.authorization.k8s.io/v1", "ClusterRole", None, "once")
    repo.write("baseline/all.yaml", config_map(None, "policy"), role)
    return repo


def copies(snapshot):
    return sorted(key.namespace for key, app in snapshot.app_of.items() if app == "baseline")


def test_each_matching_team_gets_a_copy_now_and_later(teams):
    loader = Loader()
    before = loader.load(VersionedTree(teams))
    assert copies(before) == ["", "blog", "shop"]
    teams.write("specs/data.yaml", team("data"))
    after = loader.load(VersionedTree(teams))
    assert copies(after) == ["", "blog", "data", "shop"]
    assert after.documents[BLOGS] is before.documents[BLOGS]
    assert after.apps["baseline"].version != before.apps["baseline"].version
    teams.settings(specs=["specs", {"path": "baseline", "forEachTeam": {"matchLabels": {"tier": "prod"}}}])
    assert copies(loader.load(VersionedTree(teams))) == ["", "shop"]


@pytest.mark.parametrize("broken", ["a: [", team("blog", nonsense=1)])
def test_a_team_with_an_error_keeps_its_copy(teams, broken):
    teams.write("specs/blog.yaml", broken)
    snapshot = load(teams)
    assert (copies(snapshot), len(errors(snapshot))) == (["", "shop"], 1)
    assert snapshot.may_hide(BLOGS, "baseline")


def test_a_team_cannot_replace_its_copy_but_a_patch_can_change_it(teams):
    patch = {
        "target": {"kind": "ConfigMap", "namespace": "blog"},
        "patch": [{"op": "add", "path": "/data", "value": {"by": "patch"}}],
    }
    entries = ["specs", {"path": "baseline", "forEachTeam": {}}, {"path": "shop", "namespaces": ["shop"]}]
    teams.settings(specs=entries, patches=[patch])
    teams.write("shop/policy.yaml", config_map(None, "policy", by="team"))
    snapshot = load(teams)
    assert [each.app for each in snapshot.diagnostics] == ["shop"]
    by = {
        key.namespace: each.body.get("data")
        for key, each in snapshot.documents.items()
        if key.name == "policy"
    }
    assert (by["blog"], bool(by["shop"])) == ({"by": "patch"}, False)
