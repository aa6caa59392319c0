from tests.support import specs
from tests.support.waiting import eventually


def replicas(cluster, space, name):
    return cluster.get("Deployment", space, name)["spec"]["replicas"]


def test_a_suspended_sync_changes_nothing_until_it_is_resumed(repo, cli, cluster):
    space, anywhere = cluster.namespace(), {"KUBECONFIG": cluster.kubeconfig}
    kept = [specs.config_map(space, name) for name in "ab"]
    repo.write("specs/all.yaml", specs.website(space, "shop"), kept, specs.config_map(space, "old"))
    repo.commit()
    assert "no sync named" in repo.run("suspend", "--reason", "early").stderr
    assert repo.run("sync", "--once").returncode == 0

    done = cli("suspend", "--reason", "an incident", env=anywhere)
    assert done.returncode == 0 and cluster.server in done.stderr, done
    repo.write("specs/all.yaml", specs.website(space, "shop", replicas=2), kept)
    repo.commit()
    cluster.delete("Service", space, "shop")
    assert repo.run("sync", "--once").returncode == 1
    assert replicas(cluster, space, "shop") == 1
    assert cluster.get("ConfigMap", space, "old") and not cluster.get("Service", space, "shop")
    status = repo.run("status")
    assert status.returncode == 1 and status.stdout.startswith(f"suspended  sync {repo.name}: an incident")

    for target, complaint in {
        f"deployments/{space}/shop": f"stays suspended with GitSync/{repo.name}",
        f"Websit/{space}/shop": "did you mean Website?",
        "Website/shop": "Website/NAMESPACE/NAME",
        f"Website/{space}/absent": "is not in this cluster",
        f"Namespace/{space}": "does not manage",
    }.items():
        refused = cli("resume", target, env=anywhere)
        assert refused.returncode == 2 and complaint in refused.stderr, refused
    assert cli("suspend", "--reason", " ", env=anywhere).returncode == 2

    assert cli("resume", env=anywhere).returncode == 0
    assert repo.run("sync", "--once").returncode == 0
    assert replicas(cluster, space, "shop") == 2
    assert cluster.get("Service", space, "shop") and not cluster.get("ConfigMap", space, "old")


def test_a_suspended_spec_and_its_descendants_outlast_commits_and_restarts(repo, cluster):
    def commit(version, count):
        releases = [specs.release(space, f"v{n}", image=f"registry.example.com/site:{n}") for n in (1, 2)]
        profile, other = specs.profile(space, "all", version), specs.website(space, "other", replicas=count)
        repo.write("specs/all.yaml", releases, specs.target(space, "here"), profile, other)
        repo.commit()
        return lambda: replicas(cluster, space, "other") == count

    def image():
        return cluster.get("Deployment", space, "site")["spec"]["template"]["spec"]["containers"][0]["image"]

    space = cluster.namespace()
    commit("v1", 1)
    daemon = repo.start("sync", "--interval", "0.1")
    eventually(image)
    assert repo.run("suspend", f"profile/{space}/all", "--reason", "debugging").returncode == 0
    eventually(lambda: "debugging" in str(cluster.get("Website", space, "site")["status"]))
    cluster.patch("Deployment", space, "site", {"spec": {"replicas": 3}}, manager="kubectl-edit")
    eventually(commit("v2", 2))
    daemon.signal()
    daemon.wait()
    repo.start("sync", "--interval", "0.1")
    eventually(commit("v2", 3))
    eventually(lambda: cluster.get("Website", space, "site")["status"]["readyReplicas"] == 3)
    assert image().endswith(":1") and "[suspended: debugging]" in repo.run("status").stdout

    assert repo.run("resume", f"Profile/{space}/all").returncode == 0
    eventually(lambda: image().endswith(":2") and replicas(cluster, space, "site") == 1)
