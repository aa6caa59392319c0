"""Changes wait for their dependencies, and hooks run once for each change."""

from gitops_ctl.order.waves import ARGO_HOOK, ARGO_WAVE, HELM_HOOK
from tests.support import plain, specs
from tests.support.daemons import NEW_IMAGE, Daemon, image
from tests.support.pruning import claim, sync, uid
from tests.support.specs import IMAGE

AFTER_MIGRATION = {"gitops-ctl.dev/depends-on": "Job/migrate"}
STUCK = "registry.example.com/unpullable:1"


def web(namespace, version=IMAGE, annotations=AFTER_MIGRATION):
    return plain.deployment(namespace, "web", {"image": version}, annotations)


def test_a_deployment_rolls_only_once_its_failed_migration_is_fixed(repo, cluster):
    name = cluster.namespace()
    sync(repo, plain.job(name, "migrate"), web(name))
    assert image(cluster.get("Deployment", name, "web")) == IMAGE

    failing = plain.job(name, "migrate", STUCK, activeDeadlineSeconds=1)
    outcome = sync(repo, failing, web(name, NEW_IMAGE), specs.config_map(name, "unrelated"), code=1)
    assert list(outcome.failed) == [f"Job/{name}/migrate"]
    assert outcome.held == {f"Deployment/{name}/web": f"it waits for Job/{name}/migrate, which has failed"}
    assert list(outcome.created) == [f"ConfigMap/{name}/unrelated"]
    assert image(cluster.get("Deployment", name, "web")) == IMAGE
    (wait,) = cluster.get("GitSync", repo.name)["status"]["waiting"]
    assert (wait["object"], wait["for"]) == (f"Deployment/{name}/web", f"Job/{name}/migrate")

    sync(repo, plain.job(name, "migrate", NEW_IMAGE), web(name, NEW_IMAGE))
    assert image(cluster.get("Deployment", name, "web")) == NEW_IMAGE


def test_a_single_pass_waits_for_a_dependency_only_until_its_timeout(repo, cluster):
    name = cluster.namespace()
    outcome = sync(repo, plain.job(name, "migrate", STUCK), web(name), flags=["--timeout", "0.2"], code=1)
    assert outcome.held == {f"Deployment/{name}/web": f"it waits for Job/{name}/migrate"}
    assert cluster.get("Deployment", name, "web") is None


def test_what_waits_keeps_its_last_state_through_drift_a_restart_and_a_broken_commit(
    repo, cluster, eventually
):
    name = cluster.namespace()
    sync(repo, plain.job(name, "migrate"), web(name))
    repo.write("specs/all.yaml", plain.job(name, "migrate", STUCK))
    repo.write("specs/web.yaml", web(name, NEW_IMAGE))
    commit = repo.commit()
    for _ in range(2):
        daemon = Daemon(repo, cluster)
        daemon.logged("running the controllers")
        eventually(lambda daemon=daemon: daemon.metric("reconciles_total", reconciler="report"))
        assert daemon.reports("Progressing", commit)["revision"] != commit
        before = uid(cluster, "Deployment", name, "web")
        cluster.delete("Deployment", name, "web")
        eventually(lambda before=before: uid(cluster, "Deployment", name, "web") not in (None, before))
        assert image(cluster.get("Deployment", name, "web")) == IMAGE
        daemon.process.signal()
        daemon.process.wait()

    daemon = Daemon(repo, cluster)
    eventually(lambda: daemon.metric("reconciles_total", reconciler="report"))
    repo.write("specs/web.yaml", "kind: [")
    daemon.reports("Failed", repo.commit())
    assert image(cluster.get("Deployment", name, "web")) == IMAGE
    repo.write("specs/all.yaml", plain.job(name, "migrate", NEW_IMAGE))
    repo.write("specs/web.yaml", web(name, NEW_IMAGE))
    daemon.push()
    assert image(cluster.get("Deployment", name, "web")) == NEW_IMAGE


def applied(proxy):
    """The Jobs and Deployments that were applied since the last call, in order."""
    applies = [
        each for each in proxy.writes() if each.method == "PATCH" and "apply" in each.headers["Content-Type"]
    ]
    proxy.clear()
    return [
        each.path.rpartition("/")[2]
        for each in applies
        if "/jobs/" in each.path or "/deployments/" in each.path
    ]


def test_each_hook_runs_once_in_its_place_for_an_install_and_for_each_change(
    repo, cluster, proxy, eventually
):
    name = cluster.namespace()
    hooks = [
        plain.job(name, "install", annotations={HELM_HOOK: "pre-install"}, ttlSecondsAfterFinished=0),
        plain.job(name, "upgrade", annotations={HELM_HOOK: "pre-upgrade"}),
        plain.job(name, "always", annotations={ARGO_HOOK: "PostSync"}, ttlSecondsAfterFinished=0),
    ]
    sync(repo, hooks, web(name, annotations=None))
    assert applied(proxy) == ["install", "web", "always"]
    eventually(lambda: not cluster.list("Job", name))
    assert repo.run("status").returncode == 0

    cluster.delete("Deployment", name, "web")
    sync(repo)
    assert applied(proxy) == ["web"]
    for version in (NEW_IMAGE, IMAGE):
        sync(repo, hooks, web(name, version, None))
        assert applied(proxy) == ["upgrade", "web", "always"]
    cluster.delete("Job", name, "upgrade")
    sync(repo)
    assert applied(proxy) == []


def test_an_install_lasts_until_it_succeeds_and_what_runs_already_is_not_installed(repo, cluster):
    new, old = cluster.namespace(), cluster.namespace()
    cluster.create(web(old, annotations=None))
    repo.settings(specs=["new", "old"])

    def write(app, namespace, **install):
        hooks = [
            plain.job(namespace, "install", annotations={HELM_HOOK: "post-install"}, **install),
            plain.job(namespace, "upgrade", annotations={HELM_HOOK: "post-upgrade"}),
        ]
        repo.write(f"{app}/all.yaml", hooks, web(namespace, annotations=None))

    write("new", new, image=STUCK, activeDeadlineSeconds=1)
    write("old", old)
    assert list(sync(repo, flags=["--adopt"], code=1).failed) == [f"Job/{new}/install"]
    write("new", new)
    sync(repo)
    ran = [[job["metadata"]["name"] for job in cluster.list("Job", each)] for each in (new, old)]
    assert ran == [["install"], ["upgrade"]]


def test_an_app_waits_for_the_operator_that_defines_its_kind(repo, cluster, eventually):
    name, group = cluster.namespace(), f"{cluster.unique()}.example.com"
    repo.settings(specs=["operator", {"path": "app", "dependsOn": ["operator"]}])
    repo.write("operator/all.yaml", plain.definition(group, "Widget"), plain.deployment(name, "operator"))
    repo.write("app/all.yaml", widget := specs.document(f"{group}/v1", "Widget", name, "one"))
    commit = repo.commit()
    with cluster.pods_paused():
        daemon = Daemon(repo, cluster)
        status = daemon.reports("Progressing", commit)
        assert {app["name"]: app["state"] for app in status["apps"]} == {
            "operator": "Synced",
            "app": "Progressing",
        }
        eventually(lambda: f"the app operator: Deployment/{name}/operator" in repo.run("status").stdout)
        assert cluster.get(widget) is None
    daemon.synced()
    assert cluster.get(widget)


def test_a_claim_that_waits_for_its_first_pod_does_not_hold_up_that_pod(repo, cluster):
    name = cluster.namespace()
    late = {"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"}
    cluster.create(specs.document("storage.k8s.io/v1", "StorageClass", None, name, **late))
    data = claim(name)
    data["spec"]["storageClassName"] = name
    sync(repo, data, web(name, annotations={ARGO_WAVE: "1"}), flags=["--timeout", "20"])
    assert cluster.get("Deployment", name, "web")


def test_a_wait_never_brings_back_the_state_that_an_earlier_wait_kept(repo, cluster):
    name, third = cluster.namespace(), "registry.example.com/site:3.0"
    sync(repo, plain.job(name, "migrate"), web(name))
    daemon = Daemon(repo, cluster)

    def push(reason, *objects):
        repo.write("specs/all.yaml", plain.job(name, "migrate", STUCK), *objects)
        daemon.reports(reason, repo.commit())
        return image(cluster.get("Deployment", name, "web"))

    assert push("Progressing", web(name, NEW_IMAGE)) == IMAGE
    assert push("Synced", web(name, NEW_IMAGE, None)) == NEW_IMAGE
    assert push("Progressing", web(name, third)) == NEW_IMAGE


def test_a_change_that_a_suspension_held_waits_for_the_newest_commits_migration(repo, cluster, eventually):
    name = cluster.namespace()
    sync(repo, plain.job(name, "migrate"), web(name))
    daemon = Daemon(repo, cluster)
    daemon.synced()
    assert repo.run("suspend", f"Deployment/{name}/web", "--reason", "incident").returncode == 0
    cluster.kubectl("set", "image", "-n", name, "deployment/web", "web=registry.example.com/hotfix:1")

    def push(migration):
        repo.write("specs/all.yaml", plain.job(name, "migrate", migration), web(name, NEW_IMAGE))
        commit = repo.commit()
        eventually(lambda: cluster.get("GitSync", repo.name)["status"]["attemptedRevision"] == commit)

    push(NEW_IMAGE)
    eventually(lambda: "while it is suspended" in str(cluster.get("GitSync", repo.name)["status"]))
    push(STUCK)
    assert repo.run("resume", f"Deployment/{name}/web").returncode == 0
    eventually(lambda: "hotfix" not in image(cluster.get("Deployment", name, "web")))
    assert image(cluster.get("Deployment", name, "web")) == IMAGE


def test_what_is_restored_during_a_wait_has_the_values_that_were_left_to_others(repo, cluster, eventually):
    name = cluster.namespace()
    repo.settings(ignore=[{"target": {"kind": "Deployment"}, "managers": ["updater"]}])

    def objects(migration, **spec):
        service = plain.service(name, "web", **spec)
        service["metadata"]["annotations"] = AFTER_MIGRATION
        return plain.job(name, "migrate", migration), service, web(name, migration)

    _, service, deployment = objects(IMAGE)
    sync(repo, *objects(IMAGE))
    cluster.patch(service, {"spec": {"selector": {"hash": "a"}}}, manager="rollouts")
    update = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": NEW_IMAGE}
    cluster.patch(deployment, [update], manager="updater")
    cluster.kubectl("scale", "-n", name, "deployment/web", "--replicas=2")
    repo.write("specs/all.yaml", *objects(STUCK, sessionAffinity="ClientIP"))
    commit = repo.commit()
    Daemon(repo, cluster).reports("Progressing", commit)

    cluster.delete(service)
    cluster.delete(deployment)
    assert eventually(lambda: cluster.get(service))["spec"]["selector"] == {"app": "web", "hash": "a"}
    restored = eventually(lambda: cluster.get(deployment))
    assert (image(restored), restored["spec"]["replicas"]) == (NEW_IMAGE, 2)

    # The selector is still the controller's to change.
    cluster.patch(service, {"spec": {"selector": {"hash": "b"}}}, manager="rollouts")
    cluster.patch(service, {"metadata": {"labels": {"by": "hand"}}}, manager="kubectl-label")
    eventually(lambda: "by" not in cluster.get(service)["metadata"]["labels"])
    assert cluster.get(service)["spec"]["selector"] == {"app": "web", "hash": "b"}


def test_a_job_that_is_suspended_or_still_running_is_waited_for(repo, cluster, eventually):
    name, briefly = cluster.namespace(), ["--timeout", "0.2"]
    outcome = sync(repo, plain.job(name, "migrate", suspend=True), web(name), flags=briefly, code=1)
    assert list(outcome.held) == [f"Deployment/{name}/web"]

    with cluster.pods_paused():
        sync(repo, plain.job(name, "migrate"), web(name), flags=briefly, code=1)
        [pod] = eventually(lambda: cluster.list("Pod", name))
        running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        cluster.patch(pod, {"status": running}, subresource="status")
        eventually(lambda: cluster.get("Job", name, "migrate")["status"]["ready"])
        first = uid(cluster, "Job", name, "migrate")
        outcome = sync(repo, plain.job(name, "migrate", NEW_IMAGE), web(name), flags=briefly, code=1)
        assert "its earlier run" in outcome.held[f"Job/{name}/migrate"]
        assert uid(cluster, "Job", name, "migrate") == first
    cluster.patch(pod, {"status": {"phase": "Succeeded", "conditions": []}}, subresource="status")
    sync(repo)
    assert image(cluster.get("Job", name, "migrate")) == NEW_IMAGE


def test_a_typo_in_another_file_runs_no_hook(repo, cluster, proxy):
    name = cluster.namespace()
    repo.write("specs/web.yaml", web(name, annotations=None))
    sync(repo, plain.job(name, "smoke", annotations={ARGO_HOOK: "postsync"}))
    assert applied(proxy) == ["web", "smoke"]
    repo.write("specs/web.yaml", "kind: [")
    sync(repo, code=None)
    repo.write("specs/web.yaml", web(name, annotations=None))
    sync(repo)
    assert applied(proxy) == []


def test_a_site_is_waited_for_when_only_its_release_or_configuration_changes(repo, cluster):
    name = cluster.namespace()
    repo.settings(specs=["specs", {"path": "later", "dependsOn": ["specs"]}])

    def push(version, colour, later, **options):
        template = {"image": version, "mounts": [{"path": "/etc/app", "configMap": "settings"}]}
        annotated = specs.config_map(name, "annotated", version=later)
        annotated["metadata"]["annotations"] = {"gitops-ctl.dev/depends-on": "ReleaseBinding/b"}
        repo.write("later/all.yaml", specs.config_map(name, "later", version=later))
        bound = (
            specs.release(name, "r", template=template),
            specs.target(name, "t"),
            specs.binding(name, "b", "r", "t"),
        )
        sync(repo, *bound, annotated, specs.config_map(name, "settings", colour=colour), **options)
        return [cluster.get("ConfigMap", name, each)["data"]["version"] for each in ("later", "annotated")]

    assert push(IMAGE, "red", "1") == ["1", "1"]
    with cluster.pods_paused():
        assert push(NEW_IMAGE, "red", "2", flags=["--timeout", "0.3"], code=1) == ["1", "1"]
    assert push(NEW_IMAGE, "red", "2") == ["2", "2"]
    with cluster.pods_paused():
        assert push(NEW_IMAGE, "blue", "3", flags=["--timeout", "0.3"], code=1) == ["2", "2"]
    assert push(NEW_IMAGE, "blue", "3") == ["3", "3"]


def test_after_a_revert_the_hooks_run_in_their_order_again(repo, cluster, proxy):
    name = cluster.namespace()

    def hooks(version, **second):
        return [
            plain.job(name, "first", annotations={ARGO_HOOK: "PreSync", ARGO_WAVE: "1"}),
            plain.job(name, "second", annotations={ARGO_HOOK: "PreSync", ARGO_WAVE: "2"}, **second),
            web(name, version, None),
        ]

    sync(repo, hooks(IMAGE))
    sync(repo, hooks(NEW_IMAGE, image=STUCK, activeDeadlineSeconds=1), code=1)
    applied(proxy)
    with cluster.pods_paused():
        sync(repo, hooks(IMAGE), flags=["--timeout", "0.2"], code=1)
        assert applied(proxy) == ["first"]
    sync(repo)
    assert applied(proxy) == ["second"]


def test_waits_follow_sites_that_another_syncs_controllers_run(make_repo, cluster):
    name, repo, other = cluster.namespace(), make_repo(), make_repo()
    other.write("specs/a.yaml", specs.config_map(name, "other"))
    other.commit()
    daemon = Daemon(other, cluster, "--lease-seconds", 3600)
    daemon.logged("running the controllers")
    repo.settings(specs=["specs", {"path": "later", "dependsOn": ["specs"]}])

    def commit(version, command):
        template = {"image": version, "migrate": {"command": [command], "retries": 0}}
        repo.write("later/all.yaml", specs.config_map(name, "later", version=version))
        return (
            specs.release(name, "r", template=template),
            specs.target(name, "t"),
            specs.profile(name, "p", "r"),
        )

    def push(version, command, **options):
        sync(repo, *commit(version, command), flags=["--timeout", "30"], **options)
        return cluster.get("ConfigMap", name, "later")["data"]["version"]

    def push_briefly(version, command):
        return sync(repo, *commit(version, command), flags=["--wait", "--timeout", "0.2"], code=1)

    assert push(IMAGE, "migrate") == IMAGE
    assert push(NEW_IMAGE, "failing", code=1) == IMAGE
    with daemon.paused():
        outcome = push_briefly(NEW_IMAGE, "migrate")
    assert "stalled" not in str(outcome.failed) and "migration" not in str(outcome.held)
    assert push(NEW_IMAGE, "migrate") == NEW_IMAGE == image(cluster.get("Deployment", name, "site"))
    with daemon.paused():
        outcome = push_briefly(IMAGE, "migrate")
    assert "has yet to follow a change" in outcome.failed[f"Profile/{name}/p"]


def test_a_change_to_an_api_version_waits_for_the_crd_that_brings_it(repo, cluster):
    name, group = cluster.namespace(), f"{cluster.unique()}.example.com"

    def objects(migration, *versions):
        crd = plain.definition(group, "Widget", versions=versions)
        crd["metadata"]["annotations"] = {"gitops-ctl.dev/depends-on": f"Job/{name}/migrate"}
        after = {"gitops-ctl.dev/depends-on": f"CustomResourceDefinition/widgets.{group}"}
        widget = specs.document(f"{group}/{versions[-1]}", "Widget", name, "one", annotations=after)
        return plain.job(name, "migrate", migration), crd, widget

    sync(repo, *objects(IMAGE, "v1"))
    outcome = sync(repo, *objects(STUCK, "v1", "v2"), flags=["--timeout", "0.2"], code=1)
    assert not outcome.failed
    sync(repo, *objects(NEW_IMAGE, "v1", "v2"))


def test_a_deletion_waits_for_the_hook_that_goes_before_it(repo, cluster):
    name = cluster.namespace()
    backup = plain.job(name, "backup", annotations={ARGO_HOOK: "PreSync"})
    kept = specs.config_map(name, "kept")
    sync(repo, backup, kept, old := specs.config_map(name, "old"))
    repo.write("specs/all.yaml", backup, kept)
    commit = repo.commit()
    with cluster.pods_paused():
        daemon = Daemon(repo, cluster)
        daemon.logged("held ConfigMap/.*/old")
        assert cluster.get(old)
    daemon.synced(commit)
    assert cluster.get(old) is None


def test_an_object_of_an_older_api_version_is_restored_during_a_wait(repo, cluster, eventually):
    name = cluster.namespace()

    def objects(migration, most):
        scaler = plain.autoscaler(name, "web", "v1", maxReplicas=most)
        scaler["metadata"]["annotations"] = AFTER_MIGRATION
        return plain.job(name, "migrate", migration), scaler

    sync(repo, *objects(IMAGE, 3))
    repo.write("specs/all.yaml", *objects(STUCK, 4))
    commit, daemon = repo.commit(), Daemon(repo, cluster)
    eventually(lambda: daemon.reports("Progressing", commit)["waiting"])
    cluster.delete("HorizontalPodAutoscaler", name, "web")
    assert eventually(lambda: cluster.get("HorizontalPodAutoscaler", name, "web"))["spec"]["maxReplicas"] == 3
