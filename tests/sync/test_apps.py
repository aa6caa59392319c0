"""Each app has its own errors and revision, and each sync its own counts and clean-up."""

from tests.support import specs
from tests.support.daemons import Daemon
from tests.support.plain import written
from tests.support.pruning import anchored, condition, sync, uid


def apps(cluster, repo):
    found = cluster.get("GitSync", repo.name)["status"]["apps"]
    return {app["name"]: (app["state"], app["revision"], app.get("appliedRevision")) for app in found}


def test_a_commit_touches_and_dates_only_the_apps_that_it_changes(repo, cluster, proxy):
    shop, blog = cluster.namespace("shop"), cluster.namespace("blog")
    repo.settings(specs=[{"path": "teams/*", "namespaces": ["$folder"]}])
    for team in (shop, blog):
        repo.write(f"teams/{team}/all.yaml", specs.config_map(team, "settings", colour="red"))
    first = sync(repo).report["revision"]
    repo.write(f"teams/{blog}/all.yaml", "kind: [")
    broken = sync(repo, code=1).report["revision"]
    assert apps(cluster, repo) == {shop: ("Synced", first, first), blog: ("Failed", broken, first)}

    repo.write(f"teams/{shop}/all.yaml", specs.config_map(shop, "settings", colour="blue"))
    proxy.clear()
    third = repo.commit()
    repo.write("README.md", "A later commit that changes no app.")
    sync(repo, code=1)
    assert apps(cluster, repo) == {shop: ("Synced", third, third), blog: ("Failed", broken, first)}
    assert {path.split("/namespaces/")[1].split("/")[0] for path in written(proxy)} == {shop}


def test_an_object_that_moves_to_another_app_keeps_its_uid_and_has_not_drifted(repo, cluster):
    name = cluster.namespace()
    repo.settings(specs=["a", "b"])
    repo.write("a/all.yaml", specs.config_map(name, "moves"), specs.config_map(name, "a"))
    repo.write("b/all.yaml", specs.config_map(name, "b"))
    sync(repo)
    before = uid(cluster, "ConfigMap", name, "moves")
    repo.write("a/all.yaml", specs.config_map(name, "a"))
    repo.write("b/all.yaml", specs.config_map(name, "moves"), specs.config_map(name, "b"))
    assert sync(repo).report["changes"] == [{"object": f"ConfigMap/{name}/moves", "action": "configured"}]
    metadata = cluster.get("ConfigMap", name, "moves")["metadata"]
    assert (metadata["uid"], metadata["annotations"]["gitops-ctl.dev/app"]) == (before, "b")


def test_a_summary_counts_only_its_own_syncs_objects(repo, make_repo, cluster):
    name = cluster.namespace()
    sync(make_repo(), specs.website(name, "theirs"))
    cluster.create(specs.website(name, "by-hand"))
    outcome = sync(repo, specs.website(name, "ours"))
    assert {action: count for action, count in outcome.report["counts"].items() if count} == {"created": 3}
    assert cluster.get("Deployment", name, "by-hand")


def test_a_sites_hook_is_its_own_syncs_whoever_runs_the_controllers(
    repo, make_repo, cluster, tmp_path, eventually
):
    name, other, seen = cluster.namespace(), anchored(make_repo()), tmp_path / "seen"
    other.commit()
    Daemon(other, cluster).synced()
    bound = specs.release(name, "v1"), specs.target(name, "here"), specs.profile(name, "all", "v1")
    hook = ["--cleanup-hook", f"tee -a {seen}"]
    sync(anchored(repo), bound, specs.website(name, "shop"), flags=[*hook, "--wait"])

    for site in ("shop", "site"):
        cluster.delete("Website", name, site)
        eventually(
            lambda site=site: (
                condition(cluster.get("Website", name, site), "Ready")["reason"] == "CleanupPending"
            )
        )
    forgot = sync(repo, bound, code=1)
    assert "pass --cleanup-hook" in forgot.failed[f"Website/{name}/shop"]
    assert uid(cluster, "Deployment", name, "shop") and uid(cluster, "Deployment", name, "site")

    sync(repo, flags=hook, code=None)
    eventually(lambda: cluster.get("Website", name, "shop") is None and uid(cluster, "Website", name, "site"))
    assert seen.read_text().count('"kind":"Website"') == 2


def test_a_sync_that_gives_up_its_hook_deletes_later_sites_without_it(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), specs.website(name, "shop"), flags=["--cleanup-hook", "false"])
    sync(repo)
    assert f"Website/{name}/shop" in sync(repo, []).pruned
