import json
import signal
from base64 import b64encode

from gitops_ctl.report.status import as_text
from gitops_ctl.status.model import ClusterStatus, Node, SyncStatus
from gitops_ctl.status.tally import tally_by_kind
from tests.support import specs
from tests.support.waiting import eventually


def line_of(done, name):
    [line] = [line for line in done.stdout.splitlines() if name in line.split()[:3]]
    return " ".join(line.split())


def test_it_shows_each_spec_with_its_children_and_never_fetches_a_secret(
    repo, make_repo, cli, cluster, proxy
):
    team, other = cluster.unique("team"), make_repo()
    secret = specs.document("v1", "Secret", team, "login", stringData={"password": "open-sesame"})
    repo.write("specs/all.yaml", specs.team(team), specs.website(team, "shop"), secret)
    revision = repo.commit()
    never = repo.run("status")
    assert never.returncode == 1 and "has not synced" in never.stdout, never
    assert repo.run("sync", "--once").returncode == 0
    cluster.create(specs.website(team, "by-hand"))
    other.write("specs/all.yaml", specs.config_map(team, "theirs"))
    other.commit()
    assert other.run("sync", "--once").returncode == 0
    eventually(lambda: cluster.get("Deployment", team, "by-hand")["status"]["availableReplicas"])
    assert repo.run("sync", "--once", "--wait").returncode == 0

    proxy.clear()
    done = repo.run("status")
    assert done.returncode == 0 and revision[:12] in done.stdout, done
    assert line_of(done, f"Deployment/{team}/shop") == f"ready Deployment/{team}/shop 1/1 pods ready"
    assert line_of(done, f"Website/{team}/by-hand").endswith("[made by hand]")
    assert line_of(done, f"Secret/{team}/login").startswith("ready")
    assert "theirs" not in done.stdout and "No daemon" not in done.stdout

    anywhere = {"KUBECONFIG": proxy.kubeconfig}
    whole = cli("status", "-o", "json", env=anywhere)
    assert {each["name"] for each in whole.json()["syncs"]} == {repo.name, other.name}
    assert "open-sesame" not in whole.output and b64encode(b"open-sesame").decode() not in whole.output
    assert f"ConfigMap/{team}/theirs" in repo.run("status", "--name", other.name).stdout
    assert {each.method for each in proxy.requests} == {"GET"}
    asked = [each.headers["Accept"] for each in proxy.requests if "/secrets" in each.path]
    assert asked and all("as=PartialObjectMetadata" in each for each in asked)

    # The statuses still say Ready, since nothing runs that could change them.
    cluster.delete("Service", team, "shop")
    cluster.delete("Secret", team, "login")
    stale = repo.run("status")
    assert stale.returncode == 1 and line_of(stale, f"Service/{team}/shop").endswith("missing"), stale
    assert "only 2 of 3 declared objects exist" in stale.stdout and "No daemon is running" in stale.stdout


def test_it_says_why_things_are_stuck(repo, cluster):
    space = cluster.namespace()
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    repo.write("specs/data.yaml", specs.document("v1", "PersistentVolumeClaim", space, "data", spec=claim))
    repo.write(
        "specs/site.yaml",
        specs.release(space, "v1", image="registry.example.com/unpullable:1"),
        specs.target(space, "here"),
        specs.binding(space, "live", "v1", "here"),
    )
    repo.commit()
    assert repo.run("sync", "--once").returncode == 0
    repo.remove("specs/data.yaml")
    repo.commit()
    repo.run("sync", "--once")
    repo.write("specs/typo.yaml", specs.website(space, "typo", image="nginx:latest"))
    repo.commit()
    repo.run("sync", "--once")
    eventually(lambda: cluster.list("Pod", space)[0]["status"]["containerStatuses"])
    assert "No daemon" not in repo.run("status").stdout  # none would help
    cluster.delete("Release", space, "v1")

    done = repo.run("status")
    assert done.returncode == 1, done
    assert "specs/typo.yaml:" in done.stdout and "last tried" in done.stdout
    assert f"to approve, add PersistentVolumeClaim/{space}/data to prune.allow" in done.stdout
    assert line_of(done, f"PersistentVolumeClaim/{space}/data").endswith("Pending")
    assert "ImagePullBackOff" in line_of(done, f"Deployment/{space}/site")
    release = line_of(done, f"Release/{space}/v1")
    assert "being deleted" in release and release.endswith("in use by ReleaseBinding/live")


def test_watch_follows_the_cluster_from_watches(repo, cluster, proxy):
    def latest():
        return json.loads(watcher.stdout.rpartition("\n")[0].splitlines()[-1])

    space = cluster.namespace()
    repo.write("specs/site.yaml", specs.website(space, "shop"))
    repo.commit()
    repo.start("sync", "--interval", "0.1", "--kubeconfig", cluster.kubeconfig)
    eventually(lambda: cluster.get("Deployment", space, "shop"))
    watcher = repo.start("status", "--watch", "-o", "json")
    eventually(lambda: latest()["ready"] and latest()["syncs"][0]["daemon"])
    repo.write("specs/new-kind.yaml", specs.document("v1", "ServiceAccount", space, "robot"))
    revision = repo.commit()
    eventually(lambda: latest()["syncs"][0]["revision"] == revision)
    eventually(lambda: f"ServiceAccount/{space}/robot" in [each["object"] for each in latest()["objects"]])
    assert (
        len([each for each in proxy.requests if each.path.endswith("/deployments") and not each.watch]) == 1
    )
    watcher.signal(signal.SIGINT)
    assert watcher.wait() == 0


def test_a_large_fleet_is_summed_up_and_users_text_stays_text():
    def site(number, ready):
        child = Node(f"Deployment/shop/site-{number}", ready, "\x1b[2Jpods")
        return Node(f"Website/shop/site-{number}", ready, sync="fleet", children=[child])

    nodes = [site(number, ready=number >= 100) for number in range(10_000)]
    sync = SyncStatus("fleet", True, "Synced", "applied", "host")
    status = ClusterStatus(False, [sync], nodes, [], tally_by_kind(nodes))
    text = as_text(status, everything=False)
    assert len(text.splitlines()) < 60 and "\x1b[2J" not in text
    assert "Website/shop/site-0\n" in text and "and 80 more" in text and "9,900/10,000" in text
    assert "Deployment/shop/site-9999" in as_text(status, everything=True)


def test_objects_that_could_not_be_created_count_and_a_refused_pod_has_its_cause(repo, cluster):
    space = cluster.namespace()
    pod = {"serviceAccountName": "absent", "containers": [{"name": "db", "image": specs.IMAGE}]}
    template = {"metadata": {"labels": {"app": "db"}}, "spec": pod}
    database = {"selector": {"matchLabels": {"app": "db"}}, "template": template}
    repo.write(
        "specs/all.yaml",
        specs.document("apps/v1", "StatefulSet", space, "db", spec=database),
        specs.config_map(space, "here"),
        *(specs.config_map(f"{space}-absent", name) for name in "ab"),
    )
    repo.commit()
    assert repo.run("sync", "--once").returncode == 1
    eventually(lambda: "FailedCreate" in str(cluster.list("Event", space)))
    cluster.patch("ConfigMap", space, "here", {"data": {"extra": "1"}}, manager="Terraform")

    done = repo.run("status")
    assert (
        done.returncode == 1 and "1 of 4 objects are ready; 2 that Git declares are missing." in done.stdout
    )
    assert 'serviceaccount "absent" not found' in line_of(done, f"StatefulSet/{space}/db")
    assert f"ConfigMap/{space}/here: data.extra has additions by Terraform" in done.stdout
    never_made = repo.run("status", f"ConfigMap/{space}-absent/a")
    assert never_made.returncode == 1 and f"error      ConfigMap/{space}-absent/a: " in never_made.stdout
