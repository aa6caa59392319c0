"""Remote charts, bases and files, and gitops.lock, against servers on loopback."""

import shutil
from contextlib import closing

import pytest
import yaml

from gitops_ctl.config.settings import App
from gitops_ctl.load.sources.addresses import GitAddress, check_address, git_address
from gitops_ctl.load.sources.build import BuildError
from gitops_ctl.yamlio.writer import dump
from tests.load.reading import errors, load, names
from tests.load.sources.making import (
    DEPLOYMENT,
    differences,
    helm_chart,
    named,
    program,
    write_chart,
    write_kustomization,
)
from tests.load.sources.servers import Server
from tests.support.specs import config_map


@pytest.fixture
def server(tmp_path):
    with closing(Server(tmp_path)) as running:
        yield running


@pytest.fixture
def publish(server, make_repo):
    workshop = make_repo()

    def package(version, text):
        write_chart(workshop, "note", values={"text": text}, version=version)
        program(workshop, "helm", "package", "note")
        archive = (workshop.path / f"note-{version}.tgz").read_bytes()
        server.publish("note", version, archive)
        return archive

    return package


def render(repo, *args):
    done = repo.run("render", *args)
    assert done.returncode == 0, done.output
    return done


@pytest.mark.parametrize("protocol", ["http", "oci"])
def test_a_chart_is_pinned_cached_and_fetched_with_the_users_login(repo, server, publish, cache, protocol):
    publish("1.0.0", "first")
    server.login = b"me:hunter2"
    address = f"{server.url}/charts" if protocol == "http" else f"oci://{server.host}/oci"
    repo.write("specs/note.yaml", helm_chart("shop", "note", "note", repo=address, version="1.0.0"))
    assert "is not in gitops.lock (run `gitops-ctl render`" in errors(load(repo))[0]
    assert server.requests == []
    assert f"cannot fetch {address}/note@1.0.0" in repo.run("render").output

    log_in = (
        ["repo", "add", "ours", address]
        if protocol == "http"
        else ["registry", "login", server.host, "--plain-http"]
    )
    program(repo, "helm", *log_in, "--username=me", "--password=hunter2")
    render(repo)
    assert list(yaml.safe_load(repo.read("gitops.lock"))) == [f"{address}/note@1.0.0"]
    publish("1.0.0", "replaced")
    server.requests.clear()
    assert (named(load(repo), "note").body["data"], server.requests) == ({"text": "first"}, [])

    shutil.rmtree(cache)
    assert "differs from what gitops.lock pins" in errors(load(repo))[0]
    assert repo.run("render").returncode == 1
    repo.remove("gitops.lock")
    render(repo)
    assert "replaced" in repo.read("rendered/shop/configmap-note.yaml")
    repo.write("specs/note.yaml", "")
    render(repo)
    assert not (repo.path / "gitops.lock").exists()


@pytest.mark.parametrize("is_saved_locally", [False, True])
def test_a_dependencys_range_stays_at_the_version_that_was_pinned(
    repo, server, publish, cache, is_saved_locally
):
    archive = publish("1.1.0", "pinned")
    dependency = {"name": "note", "version": "^1.0.0", "repository": f"{server.url}/charts"}
    write_chart(repo, "shop", {}, dependencies=[dependency])
    repo.settings(specs=[{"path": "shop", "namespace": "shop"}])
    if is_saved_locally:
        repo.write("shop/charts/note-1.1.0.tgz", archive)
    render(repo)
    assert bool(server.requests) != is_saved_locally
    publish("1.2.0", "newer")
    for folder in (cache, repo.path / "shop/charts"):
        shutil.rmtree(folder, ignore_errors=True)
    assert named(load(repo), "shop").body["data"] == {"text": "pinned"}


def test_a_remote_base_and_file_are_pinned_and_need_permission_in_a_limited_app(
    repo, make_repo, server, cache
):
    upstream = make_repo("org/bases.git")
    upstream.write("web/web.yaml", DEPLOYMENT)
    write_kustomization(upstream, "web", resources=["web.yaml"])
    write_kustomization(upstream, "prod", resources=["../web"], namePrefix="prod-")
    upstream.commit()
    server.files["/map.yaml"] = dump([config_map(None, "a")]).encode()
    resources = [f"{server.url}/org/bases.git//prod?ref=main", f"{server.url}/map.yaml"]
    write_kustomization(repo, "specs", resources=resources, namespace="shop")
    limited = [{"path": "specs", "namespaces": ["shop"]}]
    repo.settings(specs=limited, remotes=[f"{server.url}/other"])
    assert "specs/kustomization.yaml:2:3: error: a limited app may not fetch" in repo.run("render").output
    assert server.requests == []

    repo.settings(specs=limited, remotes=[server.url])
    render(repo)
    assert differences(load(repo), program(repo, "kustomize", "build", "specs")) == {}
    write_kustomization(upstream, "prod", resources=["../web"], namePrefix="moved-")
    upstream.commit()
    shutil.rmtree(cache)
    assert names(load(repo).documents) == ["ConfigMap/shop/a", "Deployment/shop/prod-web"]
    server.files["/map.yaml"] += b"# changed\n"
    shutil.rmtree(cache)
    assert "map.yaml differs from what gitops.lock pins" in errors(load(repo))[0]
    repo.write("gitops.lock", "<<<<<<< ours\n" + repo.read("gitops.lock"))
    assert errors(load(repo))[0].startswith("gitops.lock:")


@pytest.mark.parametrize(
    ("reference", "address"),
    [
        ("github.com/org/repo/a/b?ref=v1", ("https://github.com/org/repo", "v1", "a/b")),
        ("https://example.com/a/b/c.git/d", ("https://example.com/a/b/c.git", "HEAD", "d")),
        ("https://example.com/a/b/c//d?version=2", ("https://example.com/a/b/c", "2", "d")),
        ("https://example.com/a/b/_git/c/d", ("https://example.com/a/b/_git/c", "HEAD", "d")),
        ("git@example.com:org/repo", ("git@example.com:org/repo", "HEAD", ".")),
    ],
)
def test_a_bases_url_is_split_as_kustomize_splits_it(reference, address):
    assert git_address(reference) == GitAddress(*address)


@pytest.mark.parametrize(
    "url",
    [
        "https://charts.example.com.example.org/team/a",
        "https://charts.example.com/team-two/a",
        "https://charts.example.com/team/../a",
        "https://charts.example.com/team/%2e%2e/a",
        "https://me:hunter2@charts.example.com/team/a",
        "file:///charts",
    ],
)
def test_a_prefix_in_remotes_covers_only_what_lies_under_it(url):
    team, remotes = App("a", "a", frozenset("a")), ["https://charts.example.com/team"]
    check_address("https://charts.example.com/team/a", team, remotes)
    with pytest.raises(BuildError) as raised:
        check_address(url, team, remotes)
    assert "hunter2" not in str(raised.value)
