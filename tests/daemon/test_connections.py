"""The daemon outlasts its connection to the API server, and the server itself."""

from gitops_ctl.kube import credentials
from gitops_ctl.kube.client import Client
from gitops_ctl.kube.discovery import Discovery
from gitops_ctl.model.identity import GroupKind
from tests.support import specs
from tests.support.daemons import Daemon, plain_repo, platform, platform_is_ready, workloads
from tests.support.waiting import eventually


def test_a_restart_of_the_api_server_deletes_nothing_and_loses_no_commit(repo, cluster, proxy):
    namespace = cluster.unique()
    repo.write("specs/all.yaml", platform(namespace))
    repo.commit()
    daemon = Daemon(repo, cluster)
    daemon.synced()
    eventually(lambda: platform_is_ready(cluster, namespace))
    before = workloads(cluster, namespace)

    cluster.sandbox.stop_api_server()
    try:
        repo.write("specs/extra.yaml", specs.config_map(namespace, "extra"))
        revision = repo.commit()
        daemon.logged(f"commit {revision[:12]}")
    finally:
        cluster.sandbox.start_api_server()

    daemon.synced()
    assert cluster.get("ConfigMap", namespace, "extra")
    assert workloads(cluster, namespace) == before
    assert [each for each in proxy.writes() if each.method == "DELETE"] == []
    cluster.delete("Service", namespace, "app-eu")
    eventually(lambda: cluster.get("Service", namespace, "app-eu"))


def test_after_an_outage_it_does_not_wait_out_its_own_lease(repo, cluster, proxy):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    daemon = Daemon(repo, cluster, "--lease-seconds", 3)
    daemon.synced()

    proxy.cut(times=None)
    proxy.cut_watches()
    daemon.logged("(?s)lost the Lease gitops-ctl-sync.*cannot reach the API server")
    assert (daemon.http("/healthz")[0], daemon.http("/readyz")[0]) == (200, 503)
    cluster.delete("ConfigMap", namespace, "settings")
    proxy.heal()

    eventually(lambda: settings() == {"colour": "red"} and daemon.http("/readyz")[0] == 200)
    assert "standing by" not in daemon.log


def test_what_happens_while_the_watches_are_down_is_caught_up_with(repo, cluster, proxy):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    repo.write("specs/site.yaml", specs.website(namespace, "shop"))
    repo.commit()
    daemon = Daemon(repo, cluster)
    daemon.synced()
    by_hand = cluster.create(specs.website(namespace, "by-hand"))
    eventually(lambda: cluster.get("Service", namespace, "by-hand"))

    proxy.silence_watches()
    cluster.delete("Deployment", namespace, "shop")
    cluster.patch("ConfigMap", namespace, "settings", {"metadata": {"labels": None}, "data": {"colour": "x"}})
    cluster.delete(by_hand)
    expired = proxy.expire_watch(times=20)
    proxy.answer(429, headers={"Retry-After": "1"}, method="PATCH", path="/deployments/")
    proxy.cut(forward=True, method="PATCH", path="/configmaps/")
    proxy.answer(500, method="DELETE", times=2)
    proxy.cut_watches()

    eventually(lambda: cluster.get("Deployment", namespace, "shop") and settings() == {"colour": "red"})
    eventually(lambda: not cluster.get(by_hand) and not cluster.get("Service", namespace, "by-hand"))
    assert expired.hits
    assert " error " not in daemon.log


async def test_a_kind_that_discovery_omits_is_kept_until_it_is_really_gone(repo, cluster, monkeypatch):
    plain_repo(repo, cluster)
    assert repo.run("sync", "--once").returncode == 0
    kind = GroupKind("solar.opendefense.cloud", "Target")

    async with Client(credentials.load(str(cluster.kubeconfig), None)) as client:
        discovery, request = Discovery(client), client.request
        await discovery.refresh()

        async def as_while_starting(method, path, **options):
            answer = await request(method, path, **options)
            if path == "/apis":
                answer["items"] = [each for each in answer["items"] if each["metadata"]["name"] != kind.group]
            return answer

        monkeypatch.setattr(client, "request", as_while_starting)
        await discovery.refresh()
        assert discovery.find(kind)

        cluster.delete("CustomResourceDefinition", f"targets.{kind.group}")
        eventually(lambda: "targets" not in str(cluster.request("GET", f"/apis/{specs.SOLAR}")))
        await discovery.refresh()
        assert discovery.find(kind) is None
