from gitops_ctl.apply.health import is_observed
from gitops_ctl.model.well_known import SUSPENDED, SUSPENSIONS_MOVED
from tests.support import plain, specs
from tests.support.members import kubectl_as, member_of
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


def test_a_member_suspends_their_own_apps_objects_and_nothing_else(repo, cli, cluster):
    shop = cluster.unique("shop")
    deny = specs.document("networking.k8s.io/v1", "NetworkPolicy", shop, "deny", spec={"podSelector": {}})
    repo.settings(specs=["specs", {"path": "team", "namespaces": [shop]}])
    repo.write("specs/platform.yaml", specs.team(shop), deny, specs.website(shop, "agent"))
    repo.write("team/apps.yaml", specs.website(shop, "site"), plain.deployment(shop, "api", replicas=1))
    repo.commit()
    assert repo.run("sync", "--once").returncode == 0
    member = member_of(cluster, shop)

    def as_member(*args, code=0):
        done = cli(*args, *["--reason", "debugging"] * (args[0] == "suspend"), env=member)
        assert done.returncode == code, done
        return done.output

    def after_scaling_and_a_pass():
        for name in ("site", "api", "agent"):
            kubectl_as(cluster, shop, "patch", "deployment", name, "-p", '{"spec": {"replicas": 5}}')
        repo.run("sync", "--once")
        return {name for name in ("site", "api", "agent") if replicas(cluster, shop, name) == 5}

    for target in (f"NetworkPolicy/{shop}/deny", f"Website/{shop}/agent", f"Deployment/{shop}/agent"):
        assert "only the platform can suspend it" in as_member("suspend", target, code=2)
    assert "may not change the whole sync" in as_member("suspend", code=2)
    as_member("suspend", "website/site", "-n", shop)
    as_member("suspend", f"Deployment/{shop}/api")
    assert after_scaling_and_a_pass() == {"site", "api"}
    as_member("resume", f"Website/{shop}/site")
    as_member("resume", f"Deployment/{shop}/api")
    assert after_scaling_and_a_pass() == set()

    # Neither the old annotation, nor the team's app name, nor a Suspension of their own stops the repair.
    as_member("suspend", "-n", shop)
    marks = ["gitops-ctl.dev/suspended=mine", "gitops-ctl.dev/app=team"]
    for target in ("networkpolicy/deny", "deployment/agent"):
        kubectl_as(cluster, shop, "annotate", "--overwrite", target, *marks)
    as_member("suspend", f"NetworkPolicy/{shop}/deny")
    kubectl_as(cluster, shop, "patch", "networkpolicy", "deny", "-p", '{"spec": {"ingress": [{}]}}')
    assert f"NetworkPolicy/{shop}/deny" in repo.run("diff", "--live").stdout
    assert after_scaling_and_a_pass() == {"site", "api"}
    assert "ingress" not in cluster.get(deny)["spec"]
    assert f"resume -n {shop}" in as_member("resume", f"Website/{shop}/site", code=2)
    as_member("resume", "-n", shop)

    # What the platform suspends, a member can see and cannot resume.
    assert repo.run("suspend", f"Website/{shop}/agent", "--reason", "an audit").returncode == 0
    assert after_scaling_and_a_pass() == {"agent"}
    assert "an audit" in as_member("resume", f"Website/{shop}/agent", code=2)


def test_a_rollout_undo_neither_ends_a_suspension_nor_brings_one_back(repo, cluster):
    space = cluster.namespace()
    target, undo = f"Deployment/{space}/api", ("-n", space, "rollout", "undo", "deployment/api")
    for tag in "12":
        repo.write("specs/api.yaml", plain.deployment(space, "api", {"image": f"site:{tag}"}))
        repo.commit()
        assert repo.run("sync", "--once", "--wait").returncode == 0

    def tag_after_undo_and_a_pass():
        cluster.kubectl(*undo)
        eventually(lambda: is_observed(cluster.get("Deployment", space, "api")))
        repo.run("sync", "--once")
        eventually(lambda: is_observed(cluster.get("Deployment", space, "api")))
        return plain.container_of(cluster.get("Deployment", space, "api"))["image"][-1]

    assert repo.run("suspend", target, "--reason", "an incident").returncode == 0
    assert tag_after_undo_and_a_pass() == "1"
    assert "an incident" not in str(cluster.list("ReplicaSet", space))
    assert repo.run("resume", target).returncode == 0
    assert repo.run("sync", "--once", "--wait").returncode == 0
    assert tag_after_undo_and_a_pass() == "2"


def test_the_annotations_of_release_0_1_0_are_moved_once_and_go_on_counting(repo, cluster):
    space = cluster.namespace()
    repo.write("specs/all.yaml", plain.deployment(space, "api", replicas=1), specs.website(space, "site"))
    repo.commit()
    assert repo.run("sync", "--once").returncode == 0
    cluster.patch("GitSync", repo.name, {"metadata": {"annotations": {SUSPENSIONS_MOVED: None}}})
    for name in ("api", "site"):
        annotation = {"metadata": {"annotations": {SUSPENDED: "an incident"}}}
        cluster.patch("Deployment", space, name, annotation, manager="gitops-ctl-suspend")
        cluster.patch("Deployment", space, name, {"spec": {"replicas": 3}}, manager="kubectl-edit")
    assert repo.run("diff", "--live").returncode == 0

    for _ in range(2):
        repo.run("sync", "--once")
        assert [replicas(cluster, space, name) for name in ("api", "site")] == [3, 3]
    assert SUSPENDED not in cluster.get("Deployment", space, "api")["metadata"]["annotations"]
    for name in ("api", "site"):
        assert "is resumed" in repo.run("resume", f"Deployment/{space}/{name}").stdout
    assert repo.run("sync", "--once").returncode == 0
    assert [replicas(cluster, space, name) for name in ("api", "site")] == [1, 1]
