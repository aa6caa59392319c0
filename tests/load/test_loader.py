"""Team boundaries, patches, clusters and approvals, and loading one commit after another."""

import random

import pytest

from gitops_ctl.load.loader import Loader
from gitops_ctl.model.diagnostics import InvalidRepo
from tests.load.reading import SITE, STORE, TEAMS, VersionedTree, errors, load, names
from tests.support.specs import binding, config_map, document, release, target, team, website

SHOP, BLOG = frozenset({"shop"}), frozenset({"blog"})


def patch(path, value, op="replace", **target):
    return {
        "target": target or {"kind": "Website", "name": "store"},
        "patch": [{"op": op, "path": path, "value": value}],
    }


@pytest.fixture
def teams(repo):
    repo.settings(specs=TEAMS)
    repo.write("specs/shop/store.yaml", website(None, "store"))
    repo.write("specs/blog/journal.yaml", website(None, "journal"))
    return repo


def test_a_lone_namespace_is_the_default(teams):
    teams.write("specs/shop/odd.yaml", document("example.com/v1", "Odd", None, "a"))
    snapshot = load(teams)
    assert names(snapshot.documents) == ["Odd/shop/a", "Website/blog/journal", "Website/shop/store"]
    assert snapshot.documents[STORE].scope == SHOP
    assert str(snapshot.documents[STORE].locate(("spec", "image"))) == "specs/shop/store.yaml:6:10"


@pytest.mark.parametrize(
    "trespass",
    [
        website("shop", "store"),
        team("shop"),
        document("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "blog", "admin"),
        document(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            None,
            "odds.example.com",
            spec={"group": "example.com", "names": {"kind": "Odd"}, "scope": "Cluster"},
        ),
    ],
)
def test_a_team_cannot_declare_or_disturb_anything_outside_its_namespaces(teams, trespass):
    teams.write("specs/shop/odd.yaml", document("example.com/v1", "Odd", None, "a"))
    before = load(teams)
    teams.write("specs/blog/trespass.yaml", trespass)
    snapshot = load(teams)
    assert "outside this folder's namespaces" in errors(snapshot)[0]
    assert (snapshot.documents.keys(), snapshot.faulty) == (before.documents.keys(), set())
    assert snapshot.unreadable_apps == {"specs/blog": BLOG}


def test_a_broken_file_or_a_missing_folder_stops_only_its_team(teams):
    teams.write("specs/blog/journal.yaml", "a: [")
    assert (load(teams).unreadable_apps, list(load(teams).documents)) == ({"specs/blog": BLOG}, [STORE])
    teams.remove("specs/blog")
    assert load(teams).unreadable_apps == {"specs/blog": BLOG}
    assert "no specs at `specs/blog`" in errors(load(teams))[0]
    teams.write("specs/blog/.gitkeep", "")
    assert (load(teams).unreadable_apps, load(teams).diagnostics) == ({}, [])


def test_an_intruder_that_collides_with_a_resident_is_the_only_one_at_fault(teams):
    teams.write("specs/teams.yaml", team("shop", releasesFrom=["blog"]))
    guest = (
        release("blog", "r", "store"),
        target("blog", "t", namespace="shop"),
        binding("blog", "b", "r", "t"),
    )
    teams.write("specs/blog/guest.yaml", *guest)
    snapshot = load(teams)
    assert names(snapshot.faulty) == ["ReleaseBinding/blog/b"]
    assert STORE in snapshot.documents
    assert [each.position.file for each in snapshot.diagnostics] == ["specs/blog/guest.yaml"]


def test_a_reference_dangles_only_if_nothing_declares_it(repo):
    repo.write("specs/a.yaml", target("shop", "t"), binding("shop", "b", "r", "t"))
    snapshot = load(repo)
    assert ([each.blocks_sync for each in snapshot.diagnostics], snapshot.faulty) == ([False], set())
    repo.write("specs/b.yaml", release("shop", "r", image="site:latest"))
    assert [each.position.file for each in load(repo).diagnostics] == ["specs/b.yaml"]


def test_hidden_files_other_types_and_generated_files_are_not_specs(repo):
    repo.settings(specs=["."])
    repo.write("site.yaml", SITE)
    for path in (".sops.yaml", ".github/ci.yaml", "a/._site.yaml", "README.md", "rendered/shop/a.yaml"):
        repo.write(path, "a: [")
    snapshot = load(repo)
    assert (list(snapshot.documents), snapshot.diagnostics) == ([STORE], [])


def test_patches_apply_in_order_after_defaults(teams):
    everywhere = patch("/spec/replicas", 3, kind="Website")
    teams.settings(specs=TEAMS, patches=[everywhere, patch("/spec/replicas", 5)])
    replicas = {key.name: each.body["spec"]["replicas"] for key, each in load(teams).documents.items()}
    assert replicas == {"store": 5, "journal": 3}


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (patch("/spec/replicas", 99), "makes Website/shop/store invalid"),
        (patch("/spec/replica", 2), "did you mean `replicas`?"),
        (patch("/metadata/namespace", "blog"), "changes the apiVersion, kind, namespace or name"),
        (patch("/metadata", "x"), "changes the apiVersion, kind, namespace or name"),
    ],
)
def test_a_bad_patch_is_shown_in_the_settings_and_freezes_its_target(teams, wrong, words):
    teams.settings(specs=TEAMS, patches=[wrong])
    snapshot = load(teams)
    (error,) = errors(snapshot)
    assert error.startswith("gitops.yaml:")
    assert words in error
    assert (STORE in snapshot.faulty, names(snapshot.documents)) == (True, ["Website/blog/journal"])


def test_a_patch_that_matches_nothing_is_an_error_that_stops_nothing(teams):
    teams.settings(specs=TEAMS, patches=[patch("/a", 1, kind="Website", namespace="shop", name="stor")])
    snapshot = load(teams)
    assert "matches nothing (did you mean Website/shop/store?)" in errors(snapshot)[0]
    assert (len(snapshot.documents), snapshot.faulty, snapshot.unreadable_apps) == (2, set(), {})


def test_a_cluster_never_sees_another_clusters_folder(repo):
    prod = {"specs": ["specs/prod"], "patches": [patch("/spec/replicas", 5)]}
    repo.settings(clusters={"prod": prod, "staging": {"specs": ["specs/staging", "specs/prod/trial"]}})
    repo.write("specs/site.yaml", SITE)
    for folder in ("prod", "staging", "prod/trial", "production"):
        repo.write(f"specs/{folder}/a.yaml", config_map("shop", folder.rpartition("/")[2]))
    prod, staging = load(repo, cluster="prod").documents, load(repo, cluster="staging").documents
    assert {key.name for key in prod} == {"store", "production", "prod"}
    assert {key.name for key in staging} == {"store", "production", "staging", "trial"}
    assert [each[STORE].body["spec"]["replicas"] for each in (prod, staging)] == [5, 2]


@pytest.mark.parametrize(
    "early", ["Website/shop/store", "Service/shop/*", "Namespace/shop", "*/*", "Web*/*/st*"]
)
@pytest.mark.parametrize("text", [SITE, SITE.replace("replicas", "replica")], ids=["valid", "faulty"])
def test_a_deletion_cannot_be_approved_before_the_commit_that_makes_it(repo, early, text):
    repo.write("gitops.yaml", f"prune:\n  allow:\n  - Namespace/gone\n  - '{early}'\n")
    repo.write("specs/site.yaml", text)
    snapshot = load(repo)
    assert errors(snapshot)[0].startswith(f"gitops.yaml:4:5: `{early}` approves deleting")
    assert snapshot.settings.allow == ("Namespace/gone",)


def test_only_changed_files_are_read_and_the_rest_stay_the_same_objects(repo):
    repo.write("specs/a.yaml", website("shop", "store"), website("shop", "sibling"))
    repo.write("specs/b.yaml", website("shop", "b"))
    loader = Loader()
    last = loader.load(VersionedTree(repo)).documents

    def changes():
        nonlocal last
        before, last = last, loader.load(tree := VersionedTree(repo)).documents
        return tree.reads, [key.name for key in last if last[key] is not before[key]]

    assert changes() == ([], [])
    repo.write("specs/b.yaml", website("shop", "b", replicas=2))
    assert changes() == (["specs/b.yaml"], ["b"])
    repo.settings(patches=[patch("/spec/replicas", 5)])
    assert changes() == (["gitops.yaml"], ["store"])


def test_after_any_history_a_loader_agrees_with_a_new_one(teams):
    rng, loader = random.Random(2), Loader()
    odd = document("example.com/v1", "Odd", "shop", "a")
    spec = {"group": "example.com", "names": {"kind": "Odd"}, "scope": "Cluster"}
    crd = document("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, "odds.example.com", spec=spec)
    contents = [
        SITE,
        "a: [",
        "",
        odd,
        crd,
        team("shop"),
        website(None, "x"),
        website("blog", "x", replicas=99),
    ]
    patches = [patch("/spec/replicas", value) for value in (1, True, 99)] + [
        patch("/a", 1, "add", kind="Odd")
    ]

    def outcome(loader):
        try:
            snapshot = loader.load(VersionedTree(teams))
        except InvalidRepo as error:
            return str(error)
        documents = {key: (each.body, each.scope) for key, each in snapshot.documents.items()}
        return (
            documents,
            snapshot.objects,
            snapshot.faulty,
            snapshot.unreadable_apps,
            snapshot.apps,
            snapshot.diagnostics,
        )

    for _ in range(150):
        if rng.random() < 0.3:
            specs = rng.choice([TEAMS, TEAMS, TEAMS[:2], ["specs"], "wrong"])
            teams.settings(specs=specs, patches=rng.sample(patches, rng.randint(0, 2)))
        else:
            teams.write(f"specs/{rng.choice(['a', 'b', 'shop/store', 'blog/c'])}.yaml", rng.choice(contents))
        assert outcome(loader) == outcome(Loader())
