"""The main job: a commit of specs becomes running objects, in one pass."""

import pytest

from tests.support import plain
from tests.support.cluster import ApiFailure
from tests.support.pruning import anchored, condition, deletes, secret, sync, uid
from tests.support.specs import config_map, team, website


def test_a_commit_becomes_a_team_and_a_site_whose_status_follows_its_rollout(repo, cluster):
    name = cluster.unique("team")
    with cluster.pods_paused():
        first = sync(repo, team(name), website(name, "shop", replicas=2))
        assert condition(cluster.get("Website", name, "shop"), "Available")["status"] == "False"
    children = ["ResourceQuota/{}/team", "RoleBinding/{}/team-edit", "Deployment/{}/shop", "Service/{}/shop"]
    specs = ["TeamNamespace/{}", "Namespace/{}", "Website/{}/shop"]
    assert set(first.created) == {each.format(name) for each in specs + children}
    assert cluster.server in first.done.stderr
    assert cluster.get("TeamNamespace", name)["status"]["ready"] is True
    assert "ownerReferences" not in cluster.get("Namespace", name)["metadata"]
    assert cluster.get("GitSync", repo.name)["status"]["revision"] == repo.git("rev-parse", "HEAD")

    sync(repo, flags=["--wait"])
    available = condition(cluster.get("Website", name, "shop"), "Available")
    assert [available[each] for each in ("status", "reason", "message")] == [
        "True",
        "DeploymentReady",
        "2/2 pods ready",
    ]
    header, row = map(str.split, cluster.kubectl("get", "websites", "-n", name).stdout.splitlines())
    assert header == ["NAME", "IMAGE", "READY", "PODS", "AGE"]
    assert row[:4] == ["shop", "registry.example.com/site:1.0", "True", "2/2"]

    broken = website(name, "shop", replicas=2, image="registry.example.com/unpullable:2")
    stuck = sync(repo, team(name), broken, flags=["--wait", "--timeout", "0.5"], code=1)
    assert "not ready after 0.5 s" in stuck.failed[f"Website/{name}/shop"]
    assert condition(cluster.get("Website", name, "shop"), "Available")["status"] == "False"

    for change, message in (({"image": "site:latest"}, "pin the image"), ({"port": 81}, "port is immutable")):
        with pytest.raises(ApiFailure, match=message):
            cluster.patch("Website", name, "shop", {"spec": change})


def test_a_second_pass_writes_nothing_and_later_ones_only_what_differs(repo, cluster, proxy):
    name = cluster.unique("team")
    sync(repo, team(name), website(name, "shop"), flags=["--wait"])
    proxy.clear()
    again = repo.run("sync", "--once")
    assert proxy.writes() == []
    assert again.returncode == 0
    totals = "0 created, 0 configured, 7 unchanged, 0 pruned, 0 held, 0 failed"
    assert again.stdout == f"{repo.name} at {repo.git('rev-parse', 'HEAD')[:12]}: {totals}\n"

    cluster.delete("RoleBinding", name, "team-edit")
    changed = sync(repo, team(name, cpu="6"), website(name, "shop"))
    assert set(changed.created) == {f"RoleBinding/{name}/team-edit"}
    assert set(changed.configured) == {f"TeamNamespace/{name}", f"ResourceQuota/{name}/team"}
    assert cluster.get("ResourceQuota", name, "team")["spec"]["hard"]["requests.cpu"] == "6"


def test_a_website_made_by_hand_gets_its_children_and_is_never_pruned(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), website(name, "ours"))
    theirs = website(name, "theirs", labels={"gitops-ctl.dev/sync": repo.name})
    cluster.kubectl("apply", "-f", "-", input=theirs)
    outcome = sync(repo, [])
    assert set(outcome.pruned) == {f"{kind}/{name}/ours" for kind in ("Website", "Deployment", "Service")}
    assert all(uid(cluster, kind, name, "theirs") for kind in ("Website", "Deployment", "Service"))
    assert not any(cluster.get(kind, name, "ours") for kind in ("Website", "Deployment", "Service"))


def test_an_existing_namespace_is_neither_taken_over_nor_deleted(repo, cluster, proxy):
    name = cluster.namespace()
    cluster.create(secret(name))
    before = cluster.get("Namespace", name)
    refused = sync(anchored(repo), team(name), code=1)
    assert "already exists" in refused.failed[f"TeamNamespace/{name}"]
    assert cluster.list("ResourceQuota", name) == cluster.list("RoleBinding", name) == []

    sync(repo, [], allow=[f"Namespace/{name}"])
    assert cluster.get("TeamNamespace", name) is None
    assert cluster.get("Namespace", name) == before
    assert len(deletes(proxy)) == 1


def test_repo_and_ref_choose_the_commit_and_need_no_checkout(repo, cluster, cli, tmp_path):
    name = cluster.namespace()
    commits = []
    for version in ("one", "two", "three"):
        repo.write("specs/a.yaml", config_map(name, "a", version=version))
        commits.append(repo.commit())
    repo.git("tag", "-a", "v2", "-m", "Two", commits[1])
    (empty := tmp_path / "empty").mkdir()
    for source, ref, version in (
        (repo.path, commits[0], "one"),
        (repo.path.as_uri(), "v2", "two"),
        (repo.path.as_uri(), "main", "three"),
    ):
        done = cli(
            "sync", "--once", "--repo", source, "--ref", ref, "--kubeconfig", cluster.kubeconfig, cwd=empty
        )
        assert done.returncode == 0, done
        assert cluster.get("ConfigMap", name, "a")["data"] == {"version": version}


def test_stale_rendered_files_are_reported_or_with_require_rendered_refused(repo, cluster):
    name = cluster.namespace()
    repo.write("specs/all.yaml", config_map(name, "a", v="1"), config_map(name, "b"))
    assert repo.run("render").returncode == 0
    (warning,) = sync(repo, config_map(name, "a", v="2"), config_map(name, "b")).report["diagnostics"]
    assert (warning["severity"], "stale" in warning["message"]) == ("warning", True)

    repo.settings(requireRendered=True)
    refused = sync(repo, config_map(name, "a", v="3"), code=1)
    assert "requireRendered" in refused.report["diagnostics"][-1]["message"]
    assert "requireRendered" in cluster.get("GitSync", repo.name)["status"]["errors"][0]
    assert cluster.get("ConfigMap", name, "a")["data"] == {"v": "2"}
    assert uid(cluster, "ConfigMap", name, "b")

    repo.run("render")
    assert set(sync(repo).pruned) == {f"ConfigMap/{name}/b"}


def test_waiting_for_a_stuck_stateful_set_ends_with_its_pods_cause(repo, cluster, eventually):
    name = cluster.namespace()
    stuck = {**plain.deployment(name, "db", {"image": "unpullable:1"}), "kind": "StatefulSet"}
    repo.write("specs/db.yaml", stuck)
    repo.commit()
    eventually(lambda: "ImagePullBackOff" in repo.run("sync", "--once", "--wait", "--timeout", "0.3").stdout)
