import shlex
import subprocess
from base64 import b64encode
from contextlib import closing

import pytest
import yaml

from gitops_ctl.api.known_kinds import BUILT_IN
from gitops_ctl.diff.permissions import plural
from gitops_ctl.install.daemon_manifests import DAEMON_OF
from gitops_ctl.model.builtin import RBAC
from gitops_ctl.model.identity import GroupKind
from tests.support import plain, specs
from tests.support.git_server import GitServer
from tests.support.waiting import eventually

IMAGE = ("--image", "registry.example.com/ctl:1")
IN_A_POD = """\
from gitops_ctl.kube import credentials
credentials.POD_TOKEN = {!r}
credentials.POD_AUTHORITY = {!r}
"""


def run_as_pod(cli, cluster, deployment, secrets, folder, **more_env):
    """The container's own arguments, variables and token, with its mounts moved into `folder`."""
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    for volume in pod["volumes"]:
        (folder / volume["name"]).mkdir(parents=True)
        for item in volume.get("secret", {}).get("items", ()):
            (folder / volume["name"] / item["path"]).write_text(
                secrets[volume["secret"]["secretName"]][item["key"]]
            )
    paths = {each["mountPath"]: str(folder / each["name"]) for each in container["volumeMounts"]}

    def moved(text):
        mount = next((path for path in paths if path in text), None)
        return (text.replace(mount, paths[mount]) if mount else text).replace("$$", "$")

    (folder / "token").write_text(
        cluster.token(deployment["metadata"]["namespace"], pod["serviceAccountName"])
    )
    authority = cluster.sandbox.folder / "ca.crt"
    (folder / "sitecustomize.py").write_text(IN_A_POD.format(str(folder / "token"), str(authority)))
    env = {each["name"]: moved(each["value"]) for each in container["env"]}
    env |= {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": cluster.server.rpartition(":")[2],
    }
    args = [each.replace("--listen=:8080", "--listen=127.0.0.1:0") for each in container["args"]]
    return cli.start(*args, "--interval=0.1", env={**env, "PYTHONPATH": folder, **more_env})


def encrypted(secret, tools):
    key = subprocess.run([tools / "age-keygen"], capture_output=True, text=True, check=True).stdout
    recipient = key.split("public key: ")[1].split()[0]
    command = [tools / "sops", "encrypt", "--age", recipient, "--encrypted-regex", "^(data|stringData)$"]
    command += ["--filename-override", "secret.yaml"]
    return key, subprocess.run(
        command, input=yaml.dump(secret), capture_output=True, text=True, check=True
    ).stdout


def binding(namespace, kind, role):
    return specs.document(
        f"{RBAC}/v1",
        "RoleBinding",
        namespace,
        role,
        roleRef={"apiGroup": RBAC, "kind": kind, "name": role},
        subjects=[{"apiGroup": RBAC, "kind": "Group", "name": "oncall"}],
    )


def role(namespace, name):
    """Grants what the daemon itself may not do."""
    rule = {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create"]}
    return specs.document(f"{RBAC}/v1", "Role", namespace, name, rules=[rule])


def everyday(team):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return [
        specs.document("v1", "ServiceAccount", team, "robot"),
        specs.document("v1", "PersistentVolumeClaim", team, "data", spec=claim),
        role(team, "shell"),
        binding(team, "Role", "shell"),
        *(binding(team, "ClusterRole", name) for name in ("view", "edit", "admin")),
    ]


def policy(name):
    """An admission policy that admits everything, with parameters of a kind that the repo does not have."""
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["none.test"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["CREATE"]}
    spec = {
        "paramKind": {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "true"}],
    }
    bound = {
        "policyName": name,
        "paramRef": {"name": "limits", "parameterNotFoundAction": "Allow"},
        "validationActions": ["Audit"],
    }
    return [
        specs.document(version, "ValidatingAdmissionPolicy", None, name, spec=spec),
        specs.document(version, "ValidatingAdmissionPolicyBinding", None, name, spec=bound),
    ]


def test_the_daemon_does_its_whole_job_with_what_install_gives_it(
    repo, cli, cluster, install, tools, tmp_path
):
    def push():
        revision = repo.commit()
        return eventually(lambda: (now := record())["attemptedRevision"] == revision and now)

    def record():
        return cluster.get("GitSync", repo.name)["status"]

    def deployment():
        return cluster.get("Deployment", team, "site")

    def site(version):
        releases = [specs.release(team, f"v{n}", image=f"registry.example.com/site:{n}") for n in (1, 2)]
        return [specs.team(team), *releases, specs.target(team, "here"), specs.profile(team, "all", version)]

    team, empty, used, home = map(cluster.unique, ("team", "empty", "used", "daemons"))
    key, secret = encrypted(specs.document("v1", "Secret", team, "login", stringData={"pin": "1234"}), tools)
    repo.write("specs/secret.yaml", secret)
    repo.write("specs/site.yaml", site("v1"))
    repo.write("specs/teams.yaml", specs.team(empty), specs.team(used))
    repo.write(
        "specs/plain.yaml",
        specs.document("networking.k8s.io/v1", "NetworkPolicy", team, "deny", spec={"podSelector": {}}),
        role(team, "debug"),
        binding(team, "Role", "debug"),
    )
    repo.commit()
    secrets = {"git": {"username": "robot\n", "password": "pa$$ %s word\n"}, "age": {"age.agekey": key}}
    with closing(GitServer(tmp_path, "robot", "pa$$ %s word")) as host:
        options = ("--namespace", home, "--git-secret", "git", "--age-secret", "age", "--ref", "main")
        url = f"https://{host.host}/repo"
        assert f"until Secret/{home}/git exists" in install(repo, *options, url=url).stderr
        assert {line.split()[0] for line in install(repo, *options, url=url).stdout.splitlines()} == {
            "unchanged"
        }
        labels = cluster.get("Namespace", home)["metadata"]["labels"]
        assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
        eventually(lambda: len(cluster.list("Pod", home)) == 2)
        [installed] = cluster.list("Deployment", home)
        daemons = [
            run_as_pod(cli, cluster, installed, secrets, tmp_path / name, GIT_SSL_CAINFO=host.authority)
            for name in ("first", "second")
        ]

        assert push()["errors"] == []
        assert cluster.get("Secret", team, "login")["data"] == {"pin": b64encode(b"1234").decode()}
        assert cluster.get("RoleBinding", team, "debug")
        uid = eventually(deployment)["metadata"]["uid"]
        cluster.delete("RoleBinding", team, "team-edit")
        eventually(lambda: cluster.get("RoleBinding", team, "team-edit"))

        eventually(lambda: any("standing by" in each.stderr for each in daemons))
        [leader] = [each for each in daemons if "leading the sync" in each.stderr]
        leader.signal()
        cluster.create(specs.config_map(used, "notes"))
        repo.write("specs/site.yaml", site("v2"))
        repo.remove("specs/teams.yaml")
        repo.remove("specs/plain.yaml")
        push()
        eventually(
            lambda: [each["reason"] for each in record()["held"]] == [f"it holds ConfigMap/{used}/notes"]
        )
        eventually(lambda: "site:2" in str(deployment()["spec"]))
        assert not cluster.get("NetworkPolicy", team, "deny") and not cluster.get("Role", team, "debug")
        assert (cluster.get("Namespace", empty) or {"status": {}})["status"].get("phase") != "Active"

        old = cluster.delete("CustomResourceDefinition", "websites.web.example.com")["metadata"]["uid"]
        eventually(
            lambda: (
                cluster.get("CustomResourceDefinition", "websites.web.example.com")["metadata"]["uid"] != old
            )
        )
        eventually(lambda: cluster.get("Website", team, "site")["status"]["readyReplicas"] == 1, 60)
        assert deployment()["metadata"]["uid"] == uid
        assert any(each["source"].get("component") == "gitops-ctl" for each in cluster.list("Event", team))
        assert not any("add the rule" in each.stderr or "pa$$" in each.stderr for each in daemons)

        repo.write("specs/everyday.yaml", everyday(team))
        push()
        eventually(lambda: all(map(cluster.get, everyday(team))))

        repo.write("specs/policy.yaml", policy(team))
        for against in ("--base=HEAD", "--live"):
            assert (
                "needs permission to get PriorityClass"
                in repo.run("diff", against, env={"SOPS_AGE_KEY": key}).stdout
            )
        push()
        eventually(lambda: "resources: [validatingadmissionpolicies]" in str(record()["errors"]))
        install(repo, *options, url=url)
        granted = repo.run("diff", "--live", env={"SOPS_AGE_KEY": key})
        assert granted.returncode < 2 and "needs permission" not in granted.stdout, granted
        push()
        eventually(lambda: all(map(cluster.get, policy(team))), 60)

    account = f"system:serviceaccount:{home}:{installed['metadata']['name']}"
    for verb, group, resource, name in [
        ("create", "", "persistentvolumes", ""),
        ("escalate", RBAC, "clusterroles", "view"),
        ("bind", RBAC, "clusterroles", "cluster-admin"),
        ("create", RBAC, "clusterrolebindings", ""),
        ("delete", "apiextensions.k8s.io", "customresourcedefinitions", "websites.web.example.com"),
        ("patch", "gitops-ctl.dev", "gitsyncs", "another"),
        ("update", "coordination.k8s.io", "leases", "kube-scheduler"),
    ]:
        what = {"verb": verb, "group": group, "resource": resource, "name": name, "namespace": "kube-system"}
        review = {"spec": {"user": account, "resourceAttributes": what}}
        answer = cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        assert not answer["status"]["allowed"], what


def test_the_printed_manifests_apply_with_kubectl_and_let_viewers_see_status(repo, cli, cluster, install):
    space = cluster.namespace()
    repo.write("specs/all.yaml", specs.team(team := cluster.unique("team")), specs.website(team, "shop"))
    repo.write("specs/access.yaml", binding(team, "ClusterRole", "view"))
    repo.commit()
    options = (
        "--repo",
        "git@git.example.com:a/b.git",
        "--git-secret=key",
        "--webhook-secret=hook",
        "--notify-secret=channels",
        "--helm-secret=charts",
        "--move-from=0123456789ab",
        "--ref=$(HOME)",
    )
    printed = repo.run("install", *IMAGE, *options, env={"KUBECONFIG": None})
    assert printed.returncode == 0, printed
    assert (
        "Warning"
        not in cluster.kubectl(
            "apply", "--server-side", "--force-conflicts", "-f", "-", input=printed.stdout
        ).stderr
    )
    [pod, _] = eventually(
        lambda: (pods := cluster.list("Pod", labels=f"{DAEMON_OF}={repo.name}"))[1] and pods
    )
    [container] = pod["spec"]["containers"]
    assert {"--ref=$$(HOME)", "--move-from=0123456789ab"} <= set(container["args"])
    env = {each["name"]: each.get("value") or each["valueFrom"] for each in container["env"]}
    assert env["GITOPS_CTL_WEBHOOK_SECRET"] == {"secretKeyRef": {"name": "hook", "key": "token"}}
    assert container["envFrom"] == [{"secretRef": {"name": "channels"}}]
    mounts = {each["mountPath"]: each["name"] for each in container["volumeMounts"]}
    volumes = {each["name"]: each for each in pod["spec"]["volumes"]}
    helm_folder = env["HELM_REGISTRY_CONFIG"].removesuffix("/.dockerconfigjson")
    assert volumes[mounts[helm_folder]]["secret"]["secretName"] == "charts"
    # -G prints the settings, and connects to nothing.
    ssh = [*shlex.split(env["GIT_SSH_COMMAND"]), "-F", "none", "-G", "127.0.0.1"]
    assert (
        "stricthostkeychecking true" in subprocess.run(ssh, capture_output=True, text=True, check=True).stdout
    )

    assert repo.run("sync", "--once", "--wait").returncode == 0
    cluster.create(specs.document("v1", "ServiceAccount", space, "viewer"))
    cluster.kubectl(
        "create", "clusterrolebinding", space, "--clusterrole=view", f"--serviceaccount={space}:viewer"
    )
    viewer = cluster.kubeconfig_for(token=cluster.token(space, "viewer"))
    seen = eventually(lambda: (done := cli("status", "--kubeconfig", viewer)).returncode == 0 and done)
    assert f"Website/{team}/shop" in seen.stdout and "may not list them: RoleBinding" in seen.stdout


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--repo", "https://me:hunter2@git.example.com/a.git"], "holds credentials"),
        (["--repo", "https://hunter2@git.example.com/a.git"], "holds credentials"),
        (["--repo", "https://git.example.com/a.git?token=hunter2"], "holds credentials"),
        (["--repo", "me:hunter2@git.example.com:a.git"], "holds credentials"),
        (["--repo", "../platform"], "not a path"),
        (["--repo", "ssh://git@git.example.com/a.git"], "needs --git-secret"),
        (["--repo", "http://git.example.com/a.git", "--git-secret", "git"], "in the clear"),
        (
            ["--repo", "https://git.example.com/a.git", "--age-secret", "AGE-SECRET-KEY-hunter2"],
            "name of a Secret",
        ),
    ],
)
def test_what_would_leak_or_could_not_work_is_refused(repo, options, complaint):
    done = repo.run("install", *IMAGE, *options)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr, done
    assert "hunter2" not in done.stderr


def test_the_plural_of_every_built_in_kind_is_right_without_a_cluster(cluster):
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
    served = {
        GroupKind(group["metadata"].get("name", ""), each["responseKind"]["kind"]): each["resource"]
        for root in ("/api", "/apis")
        for group in cluster.request("GET", root, accept=accept)["items"]
        for each in group["versions"][0].get("resources", ())
    }
    built_in = {kind: name for kind, name in served.items() if kind in BUILT_IN}
    assert len(built_in) > 40 and {kind: plural(kind, {}) for kind in built_in} == built_in


def test_outside_a_checkout_the_kinds_come_from_the_repo_for_the_named_cluster(repo, cli):
    repo.settings(clusters={"prod": {"specs": ["prod"]}, "test": {}})
    repo.write("specs/team.yaml", specs.team("shop"))
    repo.write("prod/gate.yaml", specs.document("gateway.networking.k8s.io/v1", "Gateway", "shop", "gate"))
    repo.commit()
    url = "https://127.0.0.1/platform.git"
    env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": f"url.{repo.path}.insteadOf", "GIT_CONFIG_VALUE_0": url}
    unnamed, test, prod = (
        cli("install", *IMAGE, "--repo", url, *more, env=env)
        for more in ([], ["--cluster=test"], ["--cluster=prod"])
    )
    assert unnamed.returncode == 2 and "choose one with --cluster" in unnamed.stderr, unnamed
    assert "- --cluster=test" in test.stdout and "gateways" not in test.stdout, test
    assert "- gateways" in prod.stdout and "assuming the plural gateways" in prod.stderr, prod


@pytest.mark.parametrize("names", [None, {"kind": "Widget"}, {"kind": "Widget", "plural": ["a"]}])
def test_a_crd_without_a_usable_plural_gets_the_conventional_one(repo, names):
    crd = plain.definition("a.io", "Widget")
    crd["spec"]["names"] = names
    repo.write("specs/all.yaml", crd, specs.document("a.io/v1", "Widget", "shop", "a"))
    result = repo.run("install", "--image=ctl:1", "--repo=https://git.example.com/a.git")
    assert result.returncode == 0 and "assuming the plural widgets" in result.stderr, result
