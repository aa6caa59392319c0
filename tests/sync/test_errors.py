"""Work that cannot succeed at first: it shows, it holds up nothing else, and it ends when it can."""

from tests.support import plain
from tests.support.daemons import NEW_IMAGE, Daemon
from tests.support.pruning import anchored, condition, deployment, service, sync, uid
from tests.support.specs import config_map, team, website
from tests.support.waiting import eventually


def test_a_renamed_service_gets_its_node_port_once_the_old_one_is_pruned(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), plain.service(name, "old", type="NodePort", ports=[{"port": 80}]))
    ports = cluster.get("Service", name, "old")["spec"]["ports"]
    renamed = sync(repo, plain.service(name, "new", type="NodePort", ports=ports))
    assert (list(renamed.created), list(renamed.pruned)) == ([f"Service/{name}/new"], [f"Service/{name}/old"])
    assert cluster.get("Service", name, "new")["spec"]["ports"] == ports


def test_a_server_error_on_a_child_shows_in_the_sites_conditions(repo, cluster, proxy):
    name = cluster.namespace()
    sync(repo, website(name, "site"), flags=["--wait"])
    proxy.answer(500, message="failed calling webhook", times=None, write=True, path="/deployments/")
    sync(repo, website(name, "site", image=NEW_IMAGE), code=1)
    site = cluster.get("Website", name, "site")
    assert [condition(site, each)["status"] for each in ("Ready", "Available")] == ["False", "False"]
    assert "failed calling webhook" in condition(site, "Ready")["message"]


def test_a_status_is_not_written_onto_a_site_that_was_made_again(repo, cluster, proxy):
    name = cluster.namespace()

    def make_again(request):
        cluster.patch("Website", name, "site", {"metadata": {"finalizers": None}})
        cluster.delete("Website", name, "site")
        cluster.create(website(name, "site", replicas=0))

    proxy.hook(make_again, path="/websites/site/status")
    sync(repo, website(name, "site", replicas=3), code=None)
    assert next(each for each in proxy.writes() if each.path.endswith("/site/status")).status == 422
    assert cluster.get("Website", name, "site").get("status", {}).get("pods") != "0/3"


def test_a_job_that_failed_stays_a_failure_after_its_ttl(repo, cluster):
    name = cluster.namespace()
    candidates = plain.job(
        name, "migrate", "unpullable:1", ttlSecondsAfterFinished=0, activeDeadlineSeconds=1
    )
    assert list(sync(repo, candidates, flags=["--wait"], code=1).failed) == [f"Job/{name}/migrate"]
    eventually(lambda: cluster.get(candidates) is None)
    again = sync(repo, code=1)
    assert "its TTL removed it" in again.failed[f"Job/{name}/migrate"]
    assert cluster.get(candidates) is None
    assert sync(repo, plain.job(name, "migrate", ttlSecondsAfterFinished=0), flags=["--wait"]).created


def test_what_a_website_never_took_over_is_pruned_when_the_website_leaves(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), deployment(name, "web"), service(name, "web", {"app": "web"}))
    assert "immutable" in sync(repo, website(name, "web"), code=1).failed[f"Website/{name}/web"]
    assert set(sync(repo, []).pruned) == {
        f"{kind}/{name}/web" for kind in ("Website", "Deployment", "Service")
    }


def test_no_child_is_written_beside_a_strangers_in_a_namespace_that_the_daemon_made(repo, cluster):
    name = cluster.unique()
    repo.write("specs/team.yaml", team(name))
    repo.commit()
    daemon = Daemon(repo, cluster)
    daemon.synced()
    cluster.create(service(name, "web", {"app": "theirs"}))
    repo.write("specs/site.yaml", website(name, "web"))
    assert "did not make it" in daemon.reports("Failed", repo.commit())["errors"][0]
    assert cluster.get("Deployment", name, "web") is None


def test_beside_another_syncs_controllers_a_pass_hears_of_failures_and_can_adopt(make_repo, cluster):
    name, first, second = cluster.namespace(), anchored(make_repo()), make_repo()
    first.commit()
    Daemon(first, cluster).synced()
    cluster.create(deployment(name, "web"), manager="kubectl-create")
    before = uid(cluster, "Deployment", name, "web")

    refused = sync(second, website(name, "web", selector={"app": "web"}), code=1)
    assert "did not make it" in refused.failed[f"Website/{name}/web"]
    assert "did not make it" in cluster.get("GitSync", second.name)["status"]["errors"][0]
    sync(second, flags=["--adopt", "--wait"])
    adopted = cluster.get("Deployment", name, "web")["metadata"]
    assert (adopted["uid"], adopted["ownerReferences"][0]["kind"]) == (before, "Website")


def test_the_leases_can_live_outside_kube_system(repo, cluster, proxy):
    name = cluster.namespace()
    sync(repo, config_map(name, "a"), env={"GITOPS_CTL_LEASE_NAMESPACE": name}, fresh=True)
    assert len(cluster.list("Lease", name)) == 2
    assert [each for each in proxy.requests if "kube-system" in each.path] == []
