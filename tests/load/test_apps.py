"""Apps: their names, default namespaces, wildcards and versions, and keeping one app's trouble in it."""

import os

import pytest

from gitops_ctl.git.commit_tree import CommitTree
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.model.identity import Key
from tests.load.reading import STORE, VersionedTree, errors, load
from tests.support.specs import config_map, document, team, website

EACH_TEAM = {"path": "specs/teams/*", "namespaces": ["$folder"]}
QUOTA = Key("", "ResourceQuota", "shop", "team")


@pytest.fixture
def teams(repo):
    repo.settings(specs=["specs", EACH_TEAM])
    repo.write("specs/platform.yaml", team("shop"), config_map("shop", "policy"))
    repo.write("specs/teams/shop/store.yaml", website(None, "store"))
    repo.write("specs/teams/blog/journal.yaml", website(None, "journal"))
    return repo


def at_fault(snapshot):
    return {each.app for each in snapshot.diagnostics if each.severity == "error"}


def test_a_default_namespace_sets_no_limit(repo):
    repo.settings(specs=[{"path": "specs", "name": "argo", "namespace": "argocd"}])
    repo.write(
        "specs/install.yaml",
        config_map(None, "a"),
        config_map("other", "b"),
        document("rbac.authorization.k8s.io/v1", "ClusterRole", None, "c"),
        document("example.com/v1", "Issuer", None, "d"),
        document("example.com/v1", "ClusterIssuer", None, "e"),
    )
    snapshot = load(repo)
    by_name = {key.name: each.body["metadata"].get("namespace") for key, each in snapshot.documents.items()}
    assert by_name == {"a": "argocd", "b": "other", "c": None, "d": "argocd", "e": None}
    assert set(snapshot.app_of.values()) == {"argo"}


def test_each_folder_is_an_app_until_it_is_deleted(teams):
    teams.write("specs/teams/specs/a.yaml", config_map(None, "a"))
    snapshot = load(teams)
    assert list(snapshot.apps) == ["specs", "blog", "shop", "specs/teams/specs"]
    assert (snapshot.app_of[STORE], snapshot.documents[STORE].scope) == ("shop", {"shop"})
    teams.remove("specs/teams/shop")
    snapshot = load(teams)
    assert ("shop" in snapshot.apps, snapshot.unreadable_apps, errors(snapshot)) == (False, {}, [])


def test_a_folders_own_entry_and_another_clusters_folders_are_left_out_of_a_wildcard(repo):
    clusters = {name: {"specs": [{"path": f"specs/*/{name}", "namespace": "$folder"}]} for name in "ab"}
    clusters["a"]["specs"].append({"path": "specs/y/a", "name": "own", "namespace": "z"})
    repo.settings(clusters=clusters)
    for folder in ("x/a", "x/b", "y/a"):
        repo.write(f"specs/{folder}/map.yaml", config_map(None, folder[-1]))
    snapshot = load(repo, cluster="a")
    assert {str(key): app for key, app in snapshot.app_of.items()} == {
        "ConfigMap/x/a": "x",
        "ConfigMap/z/a": "own",
    }
    assert errors(snapshot) == []


def test_a_mistyped_wildcard_prunes_nothing(teams):
    teams.settings(specs=[{**EACH_TEAM, "path": "specs/team/*"}])
    snapshot = load(teams)
    assert "found no specs at `specs/team/*`" in errors(snapshot)[0]
    assert snapshot.may_hide(STORE, "shop")


@pytest.mark.parametrize("folder", ["default", "kube-system", "My_Team"])
def test_a_badly_named_folder_is_not_read_and_harms_no_other_app(teams, folder):
    before = load(teams)
    teams.write(f"specs/teams/{folder}/a.yaml", config_map("kube-system", "a"))
    snapshot = load(teams)
    assert (snapshot.documents.keys(), at_fault(snapshot)) == (before.documents.keys(), {folder})
    assert all(snapshot.apps[name] == app for name, app in before.apps.items())
    assert not snapshot.may_hide(QUOTA._replace(namespace="kube-system"), None)
    assert snapshot.may_hide(QUOTA._replace(namespace="my-team"), "my-team") == (folder == "My_Team")


def test_a_broken_file_hides_its_own_apps_objects_and_those_moved_into_it(teams):
    teams.write("specs/teams/shop/store.yaml", "name: policy\na: [")
    snapshot = load(teams)
    assert [snapshot.may_hide(STORE, app) for app in ("shop", None, "renamed")] == [True] * 3
    assert not snapshot.may_hide(Key("", "ConfigMap", "shop", "policy"), "specs")
    teams.write("specs/teams/shop/store.yaml", "")
    teams.write("specs/moved.yaml", "name: store\na: [")
    snapshot = load(teams)
    assert snapshot.hidden_by(STORE, "shop") == "specs"
    assert not snapshot.may_hide(STORE._replace(name="other"), "shop")


@pytest.mark.parametrize("rival", [config_map(None, "policy"), document("v1", "ResourceQuota", None, "team")])
def test_an_unlimited_app_wins_an_object_that_a_limited_one_also_declares(teams, rival):
    before = load(teams)
    teams.write("specs/teams/shop/a.yaml", rival)
    snapshot = load(teams)
    assert (snapshot.objects, snapshot.app_of) == (before.objects, before.app_of)
    assert (snapshot.faulty, at_fault(snapshot)) == (set(), {"shop"})


def test_a_limited_apps_spec_loses_its_child_to_an_unlimited_app(teams):
    teams.write("specs/service.yaml", document("v1", "Service", "shop", "store"))
    snapshot = load(teams)
    assert {key.kind for key in snapshot.faulty} & {"Deployment", "Service", "Website"} == {
        "Deployment",
        "Website",
    }
    assert (snapshot.app_of[Key("", "Service", "shop", "store")], at_fault(snapshot)) == ("specs", {"shop"})


def test_a_limited_app_cannot_take_the_child_of_an_invalid_spec(teams):
    teams.write("specs/platform.yaml", team("shop", nonsense=1))
    teams.write("specs/teams/shop/a.yaml", document("v1", "ResourceQuota", None, "team"))
    snapshot = load(teams)
    assert (QUOTA in snapshot.documents, QUOTA in snapshot.faulty) == (False, True)


def test_a_version_changes_exactly_when_its_app_does(teams):
    loader = Loader()
    last = loader.load(VersionedTree(teams)).apps

    def changed():
        nonlocal last
        before, last = last, loader.load(VersionedTree(teams)).apps
        assert last == Loader().load(VersionedTree(teams)).apps
        return [name for name in last if last[name].version != before[name].version]

    teams.settings(specs=[EACH_TEAM, "specs"])
    assert changed() == []
    teams.write("specs/teams/shop/store.yaml", website(None, "store", replicas=2))
    assert changed() == ["shop"]
    (teams.path / "specs/teams/blog/journal.yaml").rename(teams.path / "specs/teams/blog/moved.yaml")
    assert changed() == ["blog"]
    entries = [EACH_TEAM, {"path": "specs", "namespace": "x"}]
    teams.settings(specs=entries)
    assert changed() == ["specs"]
    patches = [
        {
            "target": {"kind": "Website", "name": name},
            "patch": [{"op": "add", "path": "/spec/replicas", "value": 3}],
        }
        for name in ("journal", "store")
    ]
    teams.settings(specs=entries, patches=patches[1:])
    assert changed() == ["shop"]
    teams.settings(specs=entries, patches=patches)
    assert changed() == ["blog"]


def test_a_name_that_is_not_utf_8_harms_only_its_own_app(teams):
    latin = os.fsdecode(b"caf\xe9")
    teams.write(f"specs/teams/shop/{latin}.yaml", "a: [")
    teams.write(f"specs/teams/shop/{latin}/kustomization.yaml", "resources: [a.yaml]")
    teams.write(f"specs/teams/shop/{latin}/a.yaml", config_map(None, "a"))
    teams.write(f"specs/teams/{latin}/a.yaml", config_map(None, "a"))
    teams.write(f"specs/teams/blog/{latin}.yaml", config_map(None, "fine"))
    for tree in (WorkingTree(teams.path), CommitTree(teams.path / ".git", teams.commit())):
        snapshot = Loader().load(tree)
        assert at_fault(snapshot) == {"shop", "caf\\xe9"}
        assert {key.name for key in snapshot.documents} == {"shop", "policy", "store", "journal", "fine"}
        assert b"caf\\xe9.yaml:2:1" in "".join(errors(snapshot)).encode()
