"""Kustomizations, built by the real kustomize."""

import json

import pytest

from gitops_ctl.load.loader import Loader
from gitops_ctl.model.identity import Key
from tests.load.reading import VersionedTree, errors, load, names
from tests.load.sources.making import (
    DEPLOYMENT,
    differences,
    encrypted,
    helm_chart,
    named,
    program,
    text_of,
    write_chart,
    write_kustomization,
)
from tests.support.specs import config_map, document

TEAMS = ["specs", {"path": "teams/*", "namespaces": ["$folder"]}]


@pytest.fixture
def shop(repo):
    repo.write("specs/base/web.yaml", DEPLOYMENT)
    repo.write("specs/base/notes.yaml", "not: a manifest")
    repo.write("specs/base/app.ini", "level=info\n")
    generator = [{"name": "settings", "files": ["config=app.ini"]}]
    write_kustomization(repo, "specs/base", resources=["web.yaml"], configMapGenerator=generator)
    write_kustomization(repo, "specs/prod", resources=["../base"], namespace="shop")
    return repo


def test_each_clusters_overlay_gives_what_kustomize_build_gives(shop):
    shop.settings(clusters={"prod": {"specs": ["specs/prod"]}, "dev": {"specs": ["specs/dev"]}, "empty": {}})
    shop.write("specs/dev/replicas.yaml", "- {op: add, path: /spec/replicas, value: 3}")
    shop.write(
        "specs/dev/labels.yaml",
        document("builtin", "LabelTransformer", None, "l")
        | {"labels": {"tier": "dev"}, "fieldSpecs": [{"path": "metadata/labels", "create": True}]},
    )
    write_kustomization(
        shop, "specs/tag", kind="Component", images=[{"name": "registry.example.com/web", "newTag": "2.0"}]
    )
    write_kustomization(
        shop,
        "specs/dev",
        resources=["../base"],
        components=["../tag"],
        transformers=["labels.yaml"],
        namespace="dev",
        namePrefix="dev-",
        patches=[{"path": "replicas.yaml", "target": {"kind": "Deployment"}}],
    )
    for cluster in ("prod", "dev"):
        snapshot = load(shop, cluster=cluster)
        assert snapshot.diagnostics == []
        assert differences(snapshot, program(shop, "kustomize", "build", f"specs/{cluster}")) == {}
    web = named(snapshot, "dev-web", "Deployment")
    assert (web.source, web.file) == ("specs/dev", "specs/dev/kustomization.yaml")
    assert str(web.locate(("spec", "selector"))) == "specs/base/web.yaml:6:3"
    assert load(shop, cluster="empty").documents == {}


def test_only_what_a_commit_touches_is_built_and_a_warm_cache_builds_nothing(shop, runs):
    shop.write("specs/other/map.yaml", config_map("shop", "other"))
    write_kustomization(shop, "specs/other", resources=["map.yaml"])
    loader = Loader()
    before = loader.load(VersionedTree(shop))
    runs.clear()
    shop.write("specs/base/notes.yaml", "not: used")
    assert loader.load(VersionedTree(shop)).apps == before.apps
    shop.write("specs/base/app.ini", "level=debug\n")
    after = loader.load(VersionedTree(shop))
    assert named(after, "other") is named(before, "other")
    assert Loader().load(VersionedTree(shop)).objects == after.objects != before.objects
    assert runs == ["kustomize build ./repo/specs/prod"]


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        (
            "prod/kustomization.yaml",
            "resources: [../bsae]",
            "prod/kustomization.yaml:1:13: found no file or folder",
        ),
        ("prod/kustomization.yaml", "resources: [../base", "prod/kustomization.yaml:2:1: invalid YAML"),
        ("prod/kustomization.yaml", "resource: [../base]", 'unknown field "resource"'),
        ("prod/kustomization.yaml", "resources: [../base, ../../../x]", "outside the repo"),
        ("prod/kustomization.yaml", "resources: [../base]\nhelmCharts: [{name: a}]", "list a HelmChart"),
        ("base/web.yaml", "a: b\n c: d", "specs/base/web.yaml:2:1: kustomize build failed"),
    ],
)
def test_a_failed_build_prunes_nothing_and_never_applies_the_base_alone(shop, path, text, words):
    shop.settings(specs=[{"path": "specs", "namespace": "shop"}])
    shop.write(f"specs/{path}", text)
    snapshot = load(shop)
    assert any(words in error for error in errors(snapshot)), errors(snapshot)
    assert snapshot.documents == {}
    assert snapshot.may_hide(Key("apps", "Deployment", "shop", "web"), "specs")


def test_a_file_outside_the_folder_works_as_in_flux(shop):
    write_kustomization(shop, "specs/prod", resources=["../../shared/web.yaml"], namespace="shop")
    shop.remove("specs/base")
    shop.write("shared/web.yaml", DEPLOYMENT)
    printed = program(shop, "kustomize", "build", "--load-restrictor=LoadRestrictionsNone", "specs/prod")
    assert differences(load(shop), printed) == {}


def test_patches_and_transformers_can_be_written_inline(shop):
    patch = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}"
    specs = [{"path": "metadata/name"}]
    prefix = json.dumps(document("builtin", "PrefixTransformer", None, "p", prefix="a-", fieldSpecs=specs))
    fields = {"patchesStrategicMerge": [patch], "transformers": [prefix]}
    write_kustomization(shop, "specs/prod", resources=["../base"], namespace="shop", **fields)
    assert differences(load(shop), program(shop, "kustomize", "build", "specs/prod")) == {}


def test_a_chain_of_bases_past_the_limit_is_an_error_of_its_app(repo):
    write_kustomization(repo, "specs", resources=["../bases/0"])
    for number in range(300):
        write_kustomization(repo, f"bases/{number}", resources=[f"../{number + 1}"])
    (error,) = load(repo).diagnostics
    assert (error.app, "32 levels" in error.message) == ("specs", True)


def test_no_plugin_is_run(repo):
    script = repo.write("specs/a/plugin.sh", f"#!/bin/sh\ntouch {repo.path}/ran\n")
    script.chmod(0o755)
    function = {"config.kubernetes.io/function": "exec: {path: ./plugin.sh}"}
    repo.write("specs/a/plugin.yaml", document("example.com/v1", "Plugin", None, "p", annotations=function))
    write_kustomization(repo, "specs/a", generators=["plugin.yaml"])
    assert "plugins are never run" in errors(load(repo))[0]
    assert not (repo.path / "ran").exists()


def test_a_limited_app_shares_the_platforms_base_but_not_another_teams_files(shop):
    shop.remove("specs/prod")
    shop.settings(specs=[{"path": "specs", "namespace": "platform"}, TEAMS[1]])
    shop.write("teams/blog/map.yaml", config_map(None, "blogs"))
    write_kustomization(shop, "teams/shop", resources=["../../specs/base"])
    assert {"Deployment/shop/web", "Deployment/platform/web"} < set(names(load(shop).documents))

    (shop.path / "teams/shop/link.yaml").symlink_to("../blog/map.yaml")
    for resource in ("../blog/map.yaml", "link.yaml"):
        write_kustomization(shop, "teams/shop", resources=[resource])
        snapshot = load(shop)
        (error,) = errors(snapshot)
        assert "belongs to another limited app, blog" in error
        assert list(snapshot.unreadable_apps) == ["shop"]
    write_kustomization(shop, "teams/shop", resources=["../../specs/base"], namespace="blog")
    assert all("outside this folder's namespaces" in error for error in errors(load(shop)))


def test_an_overlay_can_patch_the_values_of_a_helm_chart(repo):
    write_chart(repo, "charts/note")
    repo.write(
        "specs/base/chart.yaml", helm_chart(None, "note", "../../charts/note", values={"text": "base"})
    )
    write_kustomization(repo, "specs/base", resources=["chart.yaml"])
    patch = {"target": {"kind": "HelmChart"}, "patch": "- {op: add, path: /spec/values/text, value: prod}"}
    write_kustomization(repo, "specs/prod", resources=["../base"], namespace="shop", patches=[patch])
    snapshot = load(repo)
    assert (names(snapshot.documents), errors(snapshot)) == (["ConfigMap/shop/note"], [])
    assert named(snapshot, "note").body["data"] == {"text": "prod"}


def test_a_sops_secret_is_decrypted_after_the_build(repo, age_recipient, cache):
    values = {"password": "hunter2", "gitops-ctl.namespace.shop": "allowed"}
    secret = encrypted(repo, age_recipient, document("v1", "Secret", None, "login", stringData=values))
    repo.settings(specs=TEAMS[1:])
    for team in ("shop", "blog"):
        repo.write(f"teams/{team}/login.yaml", secret)
        write_kustomization(repo, f"teams/{team}", resources=["login.yaml"], namePrefix="our-")
    snapshot = load(repo, decrypt=True)
    login = named(snapshot, "our-login", "Secret")
    assert (login.key.namespace, list(login.body["data"])) == ("shop", ["password"])
    assert text_of(login.body, "password") == "hunter2"
    assert "not encrypted for namespace blog" in errors(snapshot)[0]
    assert named(load(repo), "our-login", "Secret").ciphertext == login.ciphertext
    stored = b"".join(path.read_bytes() for path in (cache / "sources").iterdir())
    assert b"ENC[" in stored and b"hunter2" not in stored and b"aHVudGVyMg" not in stored

    repo.remove("teams/blog")
    write_kustomization(repo, "teams/shop", secretGenerator=[{"name": "a", "files": ["login.yaml"]}])
    assert "would be applied as SOPS ciphertext" in errors(load(repo, decrypt=True))[0]


def test_a_base_that_has_lost_its_kustomization_is_not_applied_as_plain_manifests(shop):
    shop.settings(specs=[{"path": "specs", "namespace": "shop"}])
    shop.write("specs/plain.yaml", config_map("shop", "plain"))
    shop.remove("specs/base/kustomization.yaml")
    snapshot = load(shop)
    assert "found no kustomization in `../base`" in errors(snapshot)[0]
    assert [key.name for key in snapshot.documents] == ["plain"]
