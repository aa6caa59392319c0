import errno
import os
import re
from pathlib import Path

import pytest

from gitops_ctl.load.file_names import file_names
from gitops_ctl.load.loader import Loader
from gitops_ctl.load.rendered import Freshness, Update, carry_out
from gitops_ctl.model.diagnostics import Fatal
from gitops_ctl.model.identity import Key
from tests.load.reading import SITE, TEAMS, VersionedTree, load
from tests.support.specs import config_map, website


def test_file_names_are_valid_on_windows_and_distinct_without_case():
    odd = [
        "system:view",
        "system_view",
        "system-view",
        "System-View",
        "a*?<>|\\",
        "é",
        "x.",
        "a" * 253,
        "a" * 252,
    ]
    keys = [
        Key("rbac.authorization.k8s.io", "Role", namespace, name) for name in odd for namespace in ("", "aux")
    ]
    keys += [Key(group, "Service", "shop", "a") for group in ("", "serving.knative.dev", "example.com")]
    found = file_names(keys)
    assert sorted(found.values()) == sorted(keys)
    assert all(re.fullmatch(r"(_cluster|aux_|shop)/[-a-z0-9_.]{1,115}\.yaml", name) for name in found)
    assert found["shop/service-a.yaml"].group == ""
    assert found["_cluster/role-system-view.yaml"].name == "system-view"
    assert file_names(keys[::-1]) == found


def test_freshness_reads_only_what_a_commit_changed(repo):
    repo.write("specs/a.yaml", SITE)
    repo.write("specs/b.yaml", website("shop", "b"))
    repo.run("render")
    loader, freshness = Loader(), Freshness()

    def check():
        snapshot, tree = loader.load(VersionedTree(repo)), VersionedTree(repo)
        return freshness.stale(tree, snapshot), len(tree.reads)

    assert (check(), check()) == (([], 4), ([], 0))
    repo.write("specs/a.yaml", SITE.replace("replicas: 2", "replicas: 3"))
    assert check() == (["rendered/shop/deployment-store.yaml"], 2)
    assert check() == (["rendered/shop/deployment-store.yaml"], 0)
    repo.run("render")
    assert check() == ([], 1)
    repo.remove("specs/b.yaml")
    assert check() == (["rendered/shop/deployment-b.yaml", "rendered/shop/service-b.yaml"], 2)


def test_one_teams_broken_file_does_not_make_the_folder_stale(repo):
    repo.settings(specs=TEAMS)
    repo.write("specs/shop/a.yaml", SITE)
    repo.write("specs/blog/a.yaml", website("blog", "a"))
    repo.run("render")
    for broken in ("a: [", website("blog", "a", replicas=99)):
        repo.write("specs/blog/a.yaml", broken)
        assert Freshness().stale(VersionedTree(repo), load(repo)) == []
    repo.write("specs/shop/a.yaml", "")
    assert len(Freshness().stale(VersionedTree(repo), load(repo))) == 2


def test_a_write_that_fails_names_its_path_and_leaves_the_old_file_whole(repo, monkeypatch):
    path = "rendered/shop/configmap-a.yaml"
    repo.write(path, "old")

    def fail(*paths):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(Fatal, match=f"cannot change {path}: no space left"):
        carry_out(repo.path, Update({path: config_map("shop", "a")}, [], 0))
    assert [(each.name, each.read_text()) for each in (repo.path / path).parent.iterdir()] == [
        ("configmap-a.yaml", "old")
    ]
