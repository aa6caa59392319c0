from gitops_ctl.install.daemon_manifests import DAEMON_OF
from tests.support import specs
from tests.support.waiting import eventually

CHILDREN = ("Deployment", "Service", "ResourceQuota", "RoleBinding")
SPECS = ("Website", "Release", "ReleaseBinding", "Profile")


def metadata(cluster, space, kinds):
    return [each["metadata"] for kind in kinds for each in cluster.list(kind, space)]


def test_workloads_outlive_an_interrupted_uninstall_and_the_crds(repo, cluster, proxy, install):
    def uids():
        return [each["uid"] for each in metadata(cluster, team, CHILDREN)]

    team = cluster.unique("team")
    releases = [specs.release(team, "v1"), specs.target(team, "here"), specs.profile(team, "all", "v1")]
    repo.write("specs/all.yaml", specs.team(team), specs.website(team, "shop"), releases)
    repo.commit()
    install(repo)
    assert repo.run("sync", "--once").returncode == 0
    before = uids()
    assert len(before) == 6
    cluster.delete("Website", team, "shop")  # it waits for a daemon, and will vanish with its finalizer
    finalizer = {"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/theirs"}
    cluster.patch("Release", team, "v1", [finalizer])

    proxy.answer(500, method="PATCH", path=f"/{team}/services/site", times=None)
    assert repo.run("uninstall").returncode == 2
    assert all(each.get("finalizers") for each in metadata(cluster, team, SPECS))
    proxy.heal()
    for _ in range(2):
        assert (done := repo.run("uninstall")).returncode == 0, done

    assert not any(each.get("ownerReferences") for each in metadata(cluster, team, (*CHILDREN, *SPECS)))
    assert [name for each in metadata(cluster, team, SPECS) for name in each.get("finalizers", ())] == [
        finalizer["value"]
    ]
    for kind in (
        "Deployment",
        "Service",
        "ServiceAccount",
        "ClusterRole",
        "ClusterRoleBinding",
        "Role",
        "RoleBinding",
    ):
        assert not cluster.list(kind, labels=f"{DAEMON_OF}={repo.name}")
    assert not cluster.get("GitSync", repo.name) and not cluster.list("AppStatus", team)
    assert not [each for each in metadata(cluster, "kube-system", ["Lease"]) if "gitops-ctl" in each["name"]]

    assert (again := repo.run("sync", "--once")).returncode == 0, again
    assert all(each["ownerReferences"] for each in metadata(cluster, team, CHILDREN))
    cluster.patch("Release", team, "v1", {"metadata": {"finalizers": None}})
    advice = repo.run("uninstall").stdout.splitlines()[-1].split()
    cluster.kubectl(*advice[1:])
    assert not cluster.get("CustomResourceDefinition", "websites.web.example.com")
    assert uids() == before and cluster.get("Namespace", team)["status"]["phase"] == "Active"


def test_another_sync_goes_on_and_a_daemon_elsewhere_must_be_stopped_first(make_repo, cli, cluster, install):
    space, leaving, staying = cluster.namespace(), make_repo(), make_repo()
    daemons = []
    for repo in (leaving, staying):
        repo.write("specs/site.yaml", specs.website(space, repo.name))
        repo.commit()
        install(repo)
        daemons.append(repo.start("sync", "--interval", "0.1", "--lease-seconds", "8"))
        eventually(lambda repo=repo: cluster.get("Deployment", space, repo.name))
    kept = cluster.get("Deployment", space, leaving.name)["metadata"]["uid"]
    assert "choose one with --name" in cli("uninstall", "--kubeconfig", cluster.kubeconfig).stderr
    refused = leaving.run("uninstall")
    assert refused.returncode == 2 and "stop it" in refused.stderr, refused
    assert cluster.get("GitSync", leaving.name)

    daemons[0].signal()
    done = leaving.run("uninstall")
    assert done.returncode == 0 and staying.name in done.stdout, done
    assert [
        each["metadata"]["labels"][DAEMON_OF] for each in cluster.list("Deployment", labels=DAEMON_OF)
    ] == [staying.name]
    assert cluster.get("Website", space, staying.name)["metadata"]["finalizers"]

    adopted = specs.website(space, leaving.name, replicas=2, annotations={"gitops-ctl.dev/adopt": "true"})
    staying.write("specs/adopted.yaml", adopted)
    staying.commit()
    eventually(lambda: cluster.get("Deployment", space, leaving.name)["spec"]["replicas"] == 2)
    assert cluster.get("Deployment", space, leaving.name)["metadata"]["uid"] == kept
