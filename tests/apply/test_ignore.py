"""`ignore` in gitops.yaml leaves fields to others, on declared objects and on the children of specs."""

from tests.support import plain
from tests.support.plain import container_of, sync, written
from tests.support.specs import IMAGE, binding, document, release, target

POD = "/spec/template/spec"


def put(path, value):
    return {"op": "add", "path": path, "value": value}


def test_ignored_fields_stay_with_others_until_the_rule_goes(repo, cluster, proxy):
    ns = cluster.namespace()
    group = f"{ns}.example.com"

    def declare(image, host):
        routes = [{"name": "stable", "host": host, "weight": 100}]
        objects = [
            plain.deployment(ns, "api", {"image": image, "workingDir": "/git"}, replicas=0),
            document(f"{group}/v1", "Widget", ns, "split", spec={"routes": routes}),
        ]
        site = [release(ns, "v1", image=image), target(ns, "here"), binding(ns, "here", "v1", "here")]
        repo.write("specs/a.yaml", plain.definition(group, "Widget"), objects, site)
        return objects

    rules = [
        {"target": {"kind": "Deployment"}, "paths": [f"{POD}/volumes"], "managers": ["injector"]},
        {"target": {"kind": "Deployment", "name": "api"}, "paths": [f"{POD}/containers/web/workingDir"]},
        {"target": {"kind": "Widget"}, "paths": ["/spec/routes/*/weight"]},
    ]
    repo.settings(ignore=rules)
    api, split = declare(IMAGE, "a")
    sync(repo)
    for name in ("api", "site"):
        volumes = [put(f"{POD}/volumes", [{"name": "certs", "emptyDir": {}}])]
        cluster.patch("Deployment", ns, name, volumes, manager="injector")
    cluster.patch(api, [put(f"{POD}/containers/0/workingDir", "/hand")], manager="kubectl-edit")
    cluster.patch(split, [put("/spec/routes/0/weight", 20)], manager="rollouts")

    def state():
        pods = [cluster.get("Deployment", ns, name)["spec"]["template"]["spec"] for name in ("api", "site")]
        return [
            [each["name"] for pod in pods for each in pod.get("volumes", ())],
            container_of(cluster.get(api))["workingDir"],
            cluster.get(split)["spec"]["routes"][0]["weight"],
        ]

    theirs = [["certs", "certs"], "/hand", 20]
    proxy.clear()
    assert (sync(repo), written(proxy), state()) == ({}, [], theirs)

    # A commit still changes the rest, and a manager that no rule names is not exempt.
    cluster.patch(api, [put(f"{POD}/volumes/-", {"name": "more", "emptyDir": {}})], manager="Terraform")
    declare(f"{IMAGE}.1", "b")
    sync(repo)
    assert (state(), cluster.get(split)["spec"]["routes"][0]["host"]) == (theirs, "b")

    repo.settings()
    sync(repo)
    assert state() == [[], "/git", 100]
