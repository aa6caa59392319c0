"""What a single document comes to: valid, faulty, or not recognised."""

import random

import pytest

from gitops_ctl.api.known_kinds import BUILT_IN
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key
from tests.load.reading import SITE, STORE, errors, load, names
from tests.support.specs import config_map, document, namespace, team, website

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: store, namespace: shop}
spec:
  template:
    metadata: {labels: {version: v1}}
    spec:
      containers:
      - name: web
        args: [--port, '80']
        env: [{name: DEBUG, value: 'true'}, {name: EMPTY, value: }]
        resources: {requests: {cpu: 0.5, memory: 1Gi}, limits: {cpu: 20, memory: 1288490188800m}}
"""
CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\ndata:\n  mode: fast\n"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: shop}\ndata:\n  old: aGk=\n"


def crd(kind, scope):
    spec = {"group": "example.com", "names": {"kind": kind}, "scope": scope}
    name = f"{kind.lower()}s.example.com"
    return document("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, name, spec=spec)


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "words"),
    [
        (SITE, "replicas", "replica", 8, "did you mean `replicas`?"),
        (SITE, ":1.0", ":latest", 7, "pin the image"),
        (SITE, "registry.example.com/store:1.0", "registry:5000/site", 7, "pin the image"),
        (SITE, "name: store", "name: a.b", 4, "Service"),
        (SITE, "v1alpha1", "v1", 1, "did you mean `web.example.com/v1alpha1`?"),
        (SITE, "  namespace: shop", "  namespace: shop\n  labels: {version: 1.10}", 6, "quote it"),
        (DEPLOYMENT, "version: v1", "version: 1", 6, "quote it"),
        (DEPLOYMENT, "'true'", "true", 11, "quote it"),
        (DEPLOYMENT, "'80'", "80", 10, "quote it"),
        (DEPLOYMENT, "1Gi", "1GB", 12, "did you mean `1Gi`?"),
        (CONFIG, "fast", "no", 5, "quote it"),
        (CONFIG, "mode: fast", "mode:fast", 5, "must be a mapping"),
        (CONFIG, "name: a", "name: a, annotations: {port: 80}", 3, "quote it"),
        (CONFIG, "name: a", "name: a, lables: {}", 3, "did you mean `labels`?"),
        (CONFIG, "  mode", "mode", 5, "check its indentation"),
        (SECRET, "data:\n", "stringdata:\n", 4, "did you mean `stringData`?"),
        (SECRET, "aGk=", "hunter2!", 5, "must be base64"),
    ],
)
def test_invalid_content_makes_only_that_object_faulty(repo, text, old, new, line, words):
    repo.write("specs/a.yaml", text.replace(old, new))
    repo.write("specs/b.yaml", website("shop", "other"))
    snapshot = load(repo)
    (error,) = errors(snapshot)
    assert error.startswith(f"specs/a.yaml:{line}:")
    assert words in error
    assert len({key.name for key in snapshot.faulty}) == 1
    assert ("Deployment" in {key.kind for key in snapshot.faulty}) == (text in (SITE, DEPLOYMENT))
    assert (names(snapshot.documents), snapshot.unreadable_apps) == (["Website/shop/other"], {})


@pytest.mark.parametrize(
    ("text", "old", "new", "words"),
    [
        (SITE, "Website", "website", "did you mean `Website`?"),
        (SITE, "Website", "Blog", "unknown kind"),
        (SITE, "web.example.com", "web.exmaple.com", "did you mean `web.example.com/v1alpha1`?"),
        (SITE, "apiVersion", "apiversion", "did you mean `apiVersion`?"),
        (SITE, "metadata", "metdata", "did you mean `metadata`?"),
        (SITE, "  name: store\n", "", "`metadata.name` is required"),
        (SITE, "name: store", "generateName: store-", "generateName"),
        (SITE, "name: store", "name: Store", "lower-case"),
        (SITE, "name: store", "name: ../../store", "not valid"),
        (SITE, "name: store", "name: 2048", "quote it"),
        (SITE, "name: store", "name: '{{ name }}'", "placeholder"),
        (SITE, "  namespace: shop\n", "", "`metadata.namespace` is required"),
        (SITE, "namespace: shop", "namespace: ../shop", "not valid"),
        (SITE, SITE, "just text", "not a Kubernetes object"),
        (SITE, "spec:", "spec: [", "invalid YAML"),
        (CONFIG, "ConfigMap", "Configmap", "did you mean `ConfigMap`?"),
        (CONFIG.replace("v1", "example.com/v1").replace("Map", ""), "namespace", "namepace", "`namespace`?"),
        (DEPLOYMENT, "apps/v1", "v1", "apps/"),
        (DEPLOYMENT, "apps/v1", "app/v1", "apps/"),
        (CONFIG, "v1\nkind: ConfigMap", "networking.k8s.io/v1\nkind: Ingres", "did you mean `Ingress`?"),
        (
            CONFIG,
            "v1\nkind: ConfigMap",
            "kustomize.config.k8s.io/v1beta1\nkind: Kustomization",
            "not named kustomization.yaml",
        ),
    ],
)
def test_a_doubtful_identity_stops_pruning(repo, text, old, new, words):
    repo.write("specs/a.yaml", text.replace(old, new))
    snapshot = load(repo)
    (error,) = errors(snapshot)
    assert words in error
    assert (snapshot.documents, snapshot.unreadable_apps) == ({}, {"specs": None})


def test_a_plain_manifest_is_kept_as_written(repo):
    repo.write("specs/a.yaml", DEPLOYMENT)
    snapshot = load(repo)
    (body,) = snapshot.objects.values()
    assert body["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] == 0.5
    assert snapshot.diagnostics == []


def test_lists_are_flattened_but_a_custom_kind_ending_in_list_is_not(repo):
    allow = document("example.com/v1", "AllowList", "shop", "ips", items=["10.0.0.1"])
    inner = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [config_map("shop", "a")]}
    repo.write("specs/a.YML", {"apiVersion": "v1", "kind": "List", "items": [allow, inner]})
    repo.write("specs/b.json", {"apiVersion": "v1", "kind": "List", "items": []})
    snapshot = load(repo)
    assert (names(snapshot.documents), errors(snapshot)) == (["AllowList/shop/ips", "ConfigMap/shop/a"], [])
    assert snapshot.documents[Key.of(allow)].body == allow


@pytest.mark.parametrize("clean", [website("shop", "store"), config_map("shop", "a", mode="fast")])
def test_an_export_from_a_cluster_reads_as_the_clean_object(repo, clean):
    written = {
        "uid": "1",
        "resourceVersion": "7",
        "generation": 2,
        "creationTimestamp": "2024-01-01T10:00:00Z",
        "managedFields": [{"manager": "kubectl"}],
        "ownerReferences": [{"uid": "2"}],
        "finalizers": ["web.example.com/finalizer"],
        "labels": {well_known.SYNC: "other", well_known.MANAGED_BY: well_known.TOOL},
        "annotations": {
            "kubectl.kubernetes.io/last-applied-configuration": "{}",
            **dict.fromkeys(
                (well_known.APPLIED, well_known.APPROVED, well_known.SUSPENDED, well_known.CONTENT), "x"
            ),
        },
    }
    repo.write("specs/a.yaml", clean)
    expected = load(repo).documents[Key.of(clean)].body
    repo.write("specs/a.yaml", {**clean, "metadata": clean["metadata"] | written, "status": {"ready": True}})
    assert load(repo).documents[Key.of(clean)].body == expected


def test_scope_comes_from_kubernetes_our_kinds_and_the_repos_crds(repo):
    objects = [
        namespace("a"),
        team("b"),
        *(document("example.com/v1", kind, None, "c") for kind in ("Wide", "Odd")),
    ]
    repo.write(
        "specs/a.yaml", [{**each, "metadata": each["metadata"] | {"namespace": "x"}} for each in objects]
    )
    repo.write("specs/b.yaml", document("example.com/v1", "Odd", None, "d"))
    loader = Loader()
    assert "Wide/x/c" in names(loader.load(WorkingTree(repo.path)).documents)
    repo.write("specs/crd.yaml", crd("Wide", "Cluster"))
    documents = loader.load(WorkingTree(repo.path)).documents
    assert names(documents)[1:] == ["Namespace/a", "Odd/d", "Odd/x/c", "TeamNamespace/b", "Wide/c"]
    assert all(Key.of(each.body) == key for key, each in documents.items())


def test_the_table_of_built_in_kinds_agrees_with_a_real_server(cluster):
    served = {}
    for line in cluster.kubectl("api-resources", "--no-headers", "--verbs=patch").stdout.splitlines():
        *_, version, namespaced, kind = line.split()
        served[version.rpartition("/")[0], kind] = namespaced == "true"
    groups = {kind.group for kind in BUILT_IN}
    built_in = {kind: namespaced for kind, namespaced in served.items() if kind[0] in groups}
    assert len(built_in) > 40
    assert built_in.items() - BUILT_IN.items() == set()


def test_a_secret_is_folded_and_warned_about(repo):
    repo.write("specs/a.yaml", SECRET + "stringData: {new: é, old: over}\n")
    snapshot = load(repo)
    (secret,) = snapshot.documents.values()
    assert (secret.body["data"], "stringData" in secret.body) == ({"old": "b3Zlcg==", "new": "w6k="}, False)
    assert [(each.severity, each.source) for each in snapshot.diagnostics] == [("warning", "")]


def test_content_follows_only_the_data(repo):
    def content(text):
        repo.write("specs/a.yaml", text)
        return next(iter(load(repo).documents.values())).content

    assert content(CONFIG) == content(CONFIG.replace("name: a", "name: a, labels: {b: c}"))
    assert content(CONFIG) != content(CONFIG.replace("fast", "slow"))


def test_a_duplicate_names_both_places_and_neither_is_applied(repo):
    repo.write("specs/a.yaml", SITE)
    repo.write("specs/b.yaml", "# again\n" + SITE)
    snapshot = load(repo)
    assert (
        "specs/b.yaml:2:1: Website/shop/store is declared twice, first at specs/a.yaml:1:1"
        in errors(snapshot)[0]
    )
    assert (snapshot.documents, STORE in snapshot.faulty) == ({}, True)


def test_two_documents_that_make_one_object_are_both_faulty(repo):
    repo.write("specs/a.yaml", SITE)
    repo.write("specs/b.yaml", DEPLOYMENT)
    snapshot = load(repo)
    assert {"Deployment/shop/store", "Service/shop/store", "Website/shop/store"} <= set(
        names(snapshot.faulty)
    )
    assert (snapshot.documents, snapshot.objects) == ({}, {})
    assert "specs/b.yaml:1:1" in errors(snapshot)[0]


def test_no_damage_to_a_file_raises_or_shows_a_secret(repo):
    rng, loader = random.Random(1), Loader()
    secret = SECRET + "stringData:\n  password: hunter2\n"
    pieces = [
        "",
        "[]",
        "{}",
        "null",
        "1",
        "[1]",
        "{a: {}}",
        "\t",
        "*",
        "&a ",
        "!",
        ": ",
        "- ",
        '"',
        "\n",
        "sops: {}\n",
    ]
    seen = set()
    for _ in range(1500):
        text = rng.choice([SITE, DEPLOYMENT, CONFIG, secret, secret])
        start = rng.choice([index + 1 for index, character in enumerate(text) if character in " \n"])
        end = rng.choice([start, start + 1, text.find("\n", start), text.find(",", start)])
        repo.write("specs/a.yaml", text[:start] + rng.choice(pieces) + text[max(start, end) :])
        snapshot = loader.load(WorkingTree(repo.path))
        assert "unter2" not in repr(snapshot.diagnostics)
        seen.add((bool(snapshot.documents), bool(snapshot.faulty), bool(snapshot.unreadable_apps)))
    assert seen == {(True, False, False), (False, True, False), (False, False, True)}
