"""The product's promises, on real containers. The daemon runs in the cluster, driven by `git push`."""

import subprocess

import pytest
import yaml

from gitops_ctl.kube.lease import NAMESPACE as LEASE_NAMESPACE
from tests.e2e.client import Client, call
from tests.e2e.images import SITE
from tests.e2e.node import run
from tests.support import specs


@pytest.fixture
def pods(cluster, team):
    """The image tag of each pod of a site, including the pods that are shutting down."""

    def tags(site):
        return [
            pod["spec"]["containers"][0]["image"].rpartition(":")[2]
            for pod in cluster.list("Pod", team)
            if (owner := pod["metadata"]["ownerReferences"][0])["kind"] == "ReplicaSet"
            and owner["name"].rpartition("-")[0] == site
        ]

    return tags


@pytest.fixture
def visit(platform, cluster, team):
    """A Client for a site, once the site answers."""

    def client(site, answer="1"):
        service = platform.wait(lambda: cluster.get("Service", team, site))["spec"]
        address = f"{service['clusterIP']}:{service['ports'][0]['port']}"
        platform.wait(
            lambda: cluster.get("Deployment", team, site)["status"].get("unavailableReplicas") is None
        )
        platform.wait(lambda: all(call(address) == answer for _ in range(20)))
        return Client(address)

    return client


def ready(cluster, *which):
    return next(each for each in cluster.get(*which)["status"]["conditions"] if each["type"] == "Ready")


def release(team, name, tag, **template):
    return specs.release(team, name, template={"image": f"{SITE}:{tag}", "replicas": 2, **template})


def targets(team, *names):
    return [specs.target(team, name, labels={"ring": name}, nameSuffix=f"-{name}") for name in names]


def staged(team, release):
    return specs.profile(
        team, "all", release, rollout={"steps": [{"matchLabels": {"ring": "canary"}}], "soak": "5s"}
    )


def test_a_rollout_a_promotion_and_a_rollback_drop_no_request(platform, team, visit, pods):
    platform.write(f"specs/{team}/releases.yaml", release(team, "v1", "1"))
    platform.write(f"specs/{team}/targets.yaml", targets(team, "test", "prod"))
    platform.write(f"specs/{team}/test.yaml", specs.binding(team, "test", "v1", "test"))
    platform.write(f"specs/{team}/prod.yaml", specs.profile(team, "prod", "v1", {"ring": "prod"}))
    platform.push()

    with visit("site-test") as test, visit("site-prod") as prod:
        platform.gitops_ctl("set-image", f"{SITE}:2", f"specs/{team}/test.yaml")
        platform.push()
        platform.wait(lambda: pods("site-test") == ["2", "2"] and test.sees("2"))
        assert "2" not in prod.answers

        platform.gitops_ctl("promote", f"ReleaseBinding/{team}/test", f"Profile/{team}/prod")
        platform.push()
        platform.wait(lambda: pods("site-prod") == ["2", "2"] and prod.sees("2"))

        platform.git("revert", "--no-commit", "HEAD")
        platform.push()
        platform.wait(lambda: pods("site-prod") == ["1", "1"] and prod.sees("1"))


def plain_site(team, image):
    """A Deployment and a Service as a team would write them, with a probe and a pause before shutdown."""
    labels = {"app": "site"}
    container = {
        "name": "server",
        "image": image,
        "readinessProbe": {"tcpSocket": {"port": 8080}},
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
        "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    deployment = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    service = {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}
    return [
        specs.document("apps/v1", "Deployment", team, "site", spec=deployment),
        specs.document("v1", "Service", team, "site", spec=service),
    ]


def test_adopting_a_plain_deployment_drops_no_request(platform, cluster, team, visit, pods):
    platform.push()
    platform.wait(lambda: cluster.get("ServiceAccount", team, "default"))
    deployment, _ = map(cluster.create, plain_site(team, f"{SITE}:1"))

    with visit("site") as client:
        adopt = {"gitops-ctl.dev/adopt": "true"}
        site = specs.website(
            team, "site", image=f"{SITE}:2", replicas=2, selector={"app": "site"}, annotations=adopt
        )
        platform.write(f"specs/{team}/site.yaml", site)
        platform.push()
        platform.wait(lambda: pods("site") == ["2", "2"] and client.sees("2"))
    assert cluster.get(deployment)["metadata"]["uid"] == deployment["metadata"]["uid"]


def test_the_old_version_answers_through_a_failed_migration(platform, cluster, team, visit, pods):
    site = specs.website(team, "site", image=f"{SITE}:1", migrate={"command": ["migrate"]})
    platform.write(f"specs/{team}/site.yaml", site)
    platform.push()

    with visit("site") as client:
        platform.gitops_ctl("set-image", f"{SITE}:bad-migration", f"specs/{team}")
        platform.push()
        platform.wait(lambda: ready(cluster, "Website", team, "site")["reason"] == "MigrationFailed")
        assert pods("site") == ["1"] and set(client.answers) == {"1"}

        platform.gitops_ctl("set-image", f"{SITE}:2", f"specs/{team}")
        platform.push()
        platform.wait(lambda: pods("site") == ["2"] and client.sees("2"))


def test_a_bad_canary_stops_the_rollout_and_the_old_version_answers(platform, cluster, team, visit, pods):
    releases = [release(team, "v1", "1"), release(team, "bad", "crashes")]
    platform.write(f"specs/{team}/releases.yaml", releases, targets(team, "canary", "rest"))
    platform.write(f"specs/{team}/profile.yaml", staged(team, "v1"))
    platform.push()

    with visit("site-canary") as canary, visit("site-rest") as rest:
        platform.gitops_ctl("promote", f"Release/{team}/bad", f"Profile/{team}/all")
        platform.push()
        platform.wait(lambda: "CrashLoopBackOff" in ready(cluster, "Profile", team, "all")["message"])
        assert pods("site-rest") == ["1", "1"]

        platform.git("revert", "--no-commit", "HEAD")
        platform.push()
        platform.wait(lambda: pods("site-canary") == ["1", "1"])
    assert {*canary.answers, *rest.answers} == {"1"}


def test_the_old_site_answers_after_a_rename_to_a_bad_image(platform, cluster, team, visit, pods):
    platform.write(f"specs/{team}/site.yaml", specs.website(team, "old", image=f"{SITE}:1"))
    platform.push()

    with visit("old") as client:
        platform.write(f"specs/{team}/site.yaml", specs.website(team, "new", image=f"{SITE}:missing"))
        platform.push()
        platform.wait(lambda: "ImagePullBackOff" in ready(cluster, "Website", team, "new")["message"])
        assert pods("old") == ["1"] and client.sees("1")
        assert "deletionTimestamp" not in cluster.get("Website", team, "old")["metadata"]

    platform.gitops_ctl("set-image", f"{SITE}:2", f"specs/{team}")
    platform.push()
    platform.wait(lambda: pods("new") == ["2"] and not cluster.get("Deployment", team, "old"))


def test_a_deleted_release_keeps_serving_while_it_is_in_use(platform, cluster, team, visit, pods):
    binding = specs.binding(team, "prod", "v1", "prod")
    platform.write(f"specs/{team}/release.yaml", release(team, "v1", "1"))
    platform.write(f"specs/{team}/site.yaml", targets(team, "prod"), binding)
    platform.push()

    with visit("site-prod") as client:
        platform.remove(f"specs/{team}/release.yaml")
        platform.push(render=False)  # `render` refuses this commit, but nothing stops a push
        platform.wait(
            lambda: f"Release/{team}/v1" in str(cluster.get("GitSync", platform.name)["status"]["held"])
        )

        cluster.delete("Release", team, "v1")
        platform.wait(lambda: "in use by" in platform.gitops_ctl("status", check=False))
        assert pods("site-prod") == ["1", "1"] and client.sees("1")

        platform.write(f"specs/{team}/release.yaml", release(team, "v2", "2"))
        platform.write(
            f"specs/{team}/site.yaml", targets(team, "prod"), specs.binding(team, "prod", "v2", "prod")
        )
        platform.push()
        platform.wait(lambda: pods("site-prod") == ["2", "2"] and not cluster.get("Release", team, "v1"))


def test_the_standby_finishes_a_rollout_when_the_leader_is_killed(platform, cluster, team, visit, pods):
    def leader():
        holder = cluster.get("Lease", LEASE_NAMESPACE, "gitops-ctl-controllers")["spec"]["holderIdentity"]
        return next((name for name in daemons if name in holder), None)

    daemons = {pod["metadata"]["name"]: pod for pod in cluster.list("Pod", "gitops-ctl")}

    releases = [release(team, "v1", "1"), release(team, "v2", "2")]
    platform.write(f"specs/{team}/releases.yaml", releases, targets(team, "canary", "rest"))
    platform.write(f"specs/{team}/profile.yaml", staged(team, "v1"))
    platform.push()

    with visit("site-canary"), visit("site-rest") as rest:
        killed = daemons[leader()]
        [standby] = daemons.keys() - {leader()}
        platform.gitops_ctl("promote", f"Release/{team}/v2", f"Profile/{team}/all")
        platform.push()
        platform.wait(lambda: "2" in pods("site-canary"))
        # SIGKILL leaves no time to hand over the Leases. The cordon keeps a third pod from starting.
        cluster.kubectl("cordon", "node")
        container = killed["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        run("ctr", "--namespace=k8s.io", "tasks", "kill", "--all", "--signal=SIGKILL", container)
        cluster.delete("Pod", "gitops-ctl", killed["metadata"]["name"])
        assert pods("site-rest") == ["1", "1"]

        platform.wait(lambda: leader() == standby)
        cluster.kubectl("uncordon", "node")
        platform.wait(lambda: pods("site-rest") == ["2", "2"] and rest.sees("2"))


def test_the_pod_decrypts_a_secret_and_builds_a_chart_and_an_overlay(platform, cluster, team, visit, age_key):
    secret = specs.document("v1", "Secret", team, "page", stringData={"index.html": "from SOPS"})
    encrypt = ["sops", "encrypt", "--filename-override=secret.yaml", "--encrypted-regex=^(data|stringData)$"]
    recipient = subprocess.check_output(["age-keygen", "-y"], input=age_key, text=True).strip()
    encrypted = subprocess.check_output([*encrypt, f"--age={recipient}"], input=yaml.dump(secret), text=True)
    platform.write(f"specs/{team}/secret.yaml", encrypted)

    deployment, service = plain_site(team, "{{ .Values.image }}")
    pod = deployment["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "page", "secret": {"secretName": "page"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "page", "mountPath": "/www"}]
    platform.write("charts/site/Chart.yaml", {"apiVersion": "v2", "name": "site", "version": "1.0.0"})
    platform.write("charts/site/templates/deployment.yaml", deployment)
    chart = {"chart": "../../charts/site", "values": {"image": f"{SITE}:1"}}
    platform.write(
        f"specs/{team}/chart.yaml",
        specs.document("gitops-ctl.dev/v1alpha1", "HelmChart", team, "site", spec=chart),
    )
    platform.write(f"specs/{team}/overlay/service.yaml", service)
    platform.write(
        f"specs/{team}/overlay/kustomization.yaml",
        {"resources": ["service.yaml"], "commonAnnotations": {"a": "b"}},
    )
    platform.push()

    visit("site", answer="from SOPS")
    assert cluster.get(service)["metadata"]["annotations"]["a"] == "b"
    for daemon in cluster.list("Pod", "gitops-ctl"):
        touch = ["exec", "-n", "gitops-ctl", daemon["metadata"]["name"], "--", "touch", "/var/tmp/file"]
        assert "Read-only file system" in cluster.kubectl(*touch, check=False).stderr
