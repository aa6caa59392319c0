"""A commit from another repo, a stale checkout or a rewritten history deletes nothing."""

from tests.support.pruning import Outcome, condition, deletes, sync, uid
from tests.support.repo import git
from tests.support.specs import config_map


def test_an_unrelated_repo_of_the_same_name_is_refused_until_the_sync_is_moved(make_repo, cluster, proxy):
    name, first, other = cluster.namespace(), make_repo(), make_repo()
    sync(first, config_map(name, "shared"), config_map(name, "old"))
    applied = first.git("rev-parse", "HEAD")
    other.name = first.name
    other.settings()
    other.write("specs/all.yaml", config_map(name, "shared", from_the="other repo"))
    other.commit()
    before = cluster.get("GitSync", first.name)

    for command in (["sync", "--once"], ["sync", "--once", "--ref", "main"], ["diff", "--live"]):
        refused = other.run(*command)
        assert refused.returncode == 2 and f"--move-from {applied[:12]}" in refused.stderr, refused
    assert other.run("sync", "--once", "--move-from", "0123456789ab").returncode == 2
    assert cluster.get("GitSync", first.name) == before

    moved = sync(other, flags=["--move-from", applied[:12]], code=1)
    assert [*moved.configured, *moved.held] == [f"ConfigMap/{name}/shared", f"ConfigMap/{name}/old"]
    assert deletes(proxy) == []
    assert first.run("sync", "--once", "--move-from", applied).returncode == 2


def test_a_stale_checkout_is_refused_and_a_rollback_holds_its_deletions(repo, cluster, cli, tmp_path):
    name = cluster.namespace()
    a, b = config_map(name, "a"), config_map(name, "b")
    sync(repo, a)
    old = repo.git("rev-parse", "HEAD")
    git(tmp_path, "clone", repo.path, "stale")
    sync(repo, a, b)

    def in_stale(*args):
        return cli(*args, cwd=tmp_path / "stale", env={"KUBECONFIG": cluster.kubeconfig})

    refused = in_stale("sync", "--once")
    assert refused.returncode == 2 and "git pull" in refused.stderr, refused
    (plan,) = in_stale("diff", "--live", "-o", "json").json()["clusters"]
    assert "lacks the cluster's commit" in plan["notes"][0] and plan["summary"]["held"] == 1

    rollback = Outcome(repo.run("sync", "--once", "--ref", old, "-o", "json"))
    assert "rollback" in rollback.held[f"ConfigMap/{name}/b"]
    assert sync(repo).report["changes"] == []
    assert list(sync(repo, a).pruned) == [f"ConfigMap/{name}/b"]


def test_a_force_push_holds_its_deletions_through_later_commits_and_in_its_own_apps_only(repo, cluster):
    name, apps = cluster.namespace(), ["one", "two"]
    repo.settings(specs=apps)
    repo.write("one/all.yaml", config_map(name, "a"))
    repo.write("two/all.yaml", config_map(name, "b"), config_map(name, "c"))
    base = repo.commit()
    repo.write("one/lost.yaml", config_map(name, "lost"))
    sync(repo)

    repo.git("reset", "--hard", base)
    repo.write("one/new.yaml", config_map(name, "new"))
    pushed = sync(repo, code=1)
    assert [*pushed.created, *pushed.held] == [f"ConfigMap/{name}/new", f"ConfigMap/{name}/lost"]
    repo.write("two/all.yaml", config_map(name, "b"))
    later = sync(repo, code=1)
    assert [*later.pruned, *later.held] == [f"ConfigMap/{name}/c", f"ConfigMap/{name}/lost"]
    repo.settings(specs=apps, prune={"allow": list(later.approvals.values())})
    repo.write("one/new.yaml", config_map(name, "new", edited="yes"))
    sync(repo)
    repo.remove("one/new.yaml")
    assert list(sync(repo).pruned) == [f"ConfigMap/{name}/new"]


def test_a_shallow_clone_is_deepened_and_holds_deletions_if_it_cannot_be(repo, cluster, cli, tmp_path):
    name = cluster.namespace()
    maps = [config_map(name, each) for each in "abc"]
    sync(repo, maps)

    def from_shallow_clone(objects, origin):
        repo.write("specs/all.yaml", objects)
        repo.commit()
        clone = tmp_path / repo.commit()
        git(tmp_path, "clone", "--depth=1", repo.path.as_uri(), clone)
        git(clone, "remote", "set-url", "origin", origin.as_uri())
        return Outcome(cli("sync", "--once", "-o", "json", cwd=clone, env={"KUBECONFIG": cluster.kubeconfig}))

    assert list(from_shallow_clone(maps[:2], repo.path).pruned) == [f"ConfigMap/{name}/c"]
    assert list(from_shallow_clone(maps[:1], tmp_path / "nowhere").held) == [f"ConfigMap/{name}/b"]
    assert uid(cluster, maps[1])


def test_a_daemon_keeps_its_commit_over_an_older_one_and_does_not_start_on_another_repo(
    make_repo, cluster, proxy, eventually
):
    name, repo, other = cluster.namespace(), make_repo(), make_repo()
    repo.write("specs/a.yaml", config_map(name, "a"))
    repo.commit()
    repo.write("specs/b.yaml", config_map(name, "b"))
    newest = repo.commit()
    daemon = repo.start("sync", "--interval", "0.1")
    eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"] == newest)

    other.name = repo.name
    other.settings()
    other.write("specs/c.yaml", config_map(name, "c"))
    other.commit()
    stranger = other.start("sync")
    assert stranger.wait() == 2 and "shares no history" in stranger.output()

    repo.git("reset", "--hard", "HEAD~")
    eventually(lambda: "is older than" in condition(cluster.get("GitSync", repo.name), "Ready")["message"])
    assert daemon.poll() is None and deletes(proxy) == []


def test_an_unrelated_repo_is_refused_by_a_cluster_that_knows_only_its_commit(make_repo, cluster):
    """Version 0.1.0 recorded no history."""
    name, first, other = cluster.namespace(), make_repo(), make_repo()
    shared = config_map(name, "shared", from_the="first repo")
    sync(first, shared)
    applied = first.git("rev-parse", "HEAD")
    cluster.patch("GitSync", first.name, {"status": {"history": None}}, subresource="status")
    other.name = first.name
    other.settings()
    other.write("specs/all.yaml", config_map(name, "shared", from_the="other repo"))
    other.commit()

    for command in (["sync", "--once"], ["diff", "--live"]):
        refused = other.run(*command)
        assert refused.returncode == 2 and f"--move-from {applied[:12]}" in refused.stderr, refused
    assert cluster.get(shared)["data"] == shared["data"]
    assert sync(other, flags=["--move-from", applied[:12]]).configured
