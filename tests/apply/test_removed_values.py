"""What leaves Git leaves the object, also where the server or another manager would keep it."""

from tests.support import plain
from tests.support.plain import actions, container_of, live_diff, sync
from tests.support.specs import document

REPLACE = {"gitops-ctl.dev/replace": "true"}


def workload(ns, name, container=None, **pod):
    obj = plain.deployment(ns, name, container, replicas=0)
    obj["spec"]["template"]["spec"] |= pod
    return obj


def network_policy(ns, name, **spec):
    return document("networking.k8s.io/v1", "NetworkPolicy", ns, name, spec={"podSelector": {}, **spec})


def test_aliases_defaults_and_what_others_wrote_beneath_a_field_go_with_it(repo, cluster):
    ns = cluster.namespace()
    probed = {"livenessProbe": {"httpGet": {"port": 1}}}
    pairs = [
        (workload(ns, "removed", serviceAccountName="robot"), workload(ns, "removed")),
        (workload(ns, "emptied", serviceAccountName="robot"), workload(ns, "emptied", serviceAccountName="")),
        (workload(ns, "alias", serviceAccount="robot"), workload(ns, "alias")),
        (workload(ns, "changed", serviceAccount="robot"), workload(ns, "changed", serviceAccount="other")),
        (workload(ns, "default", dnsPolicy="ClusterFirst"), workload(ns, "default")),
        (workload(ns, "probed", probed), workload(ns, "probed")),
        (workload(ns, "shared", priorityClassName="high"), workload(ns, "shared")),
        (plain.service(ns, "stack", ipFamilyPolicy="PreferDualStack"), plain.service(ns, "stack")),
        (plain.service(ns, "blank", clusterIP=""), plain.service(ns, "blank")),
        (network_policy(ns, "opened", egress=[{}]), network_policy(ns, "opened")),
        (network_policy(ns, "closed"), network_policy(ns, "closed", egress=[{}])),
    ]
    cluster.create(pairs[6][0], manager="Terraform")
    repo.write("specs/a.yaml", [old for old, _ in pairs])
    sync(repo, "--adopt")
    timeout = {
        "op": "add",
        "path": "/spec/template/spec/containers/0/livenessProbe/timeoutSeconds",
        "value": 9,
    }
    cluster.patch(pairs[5][0], [timeout], manager="tuner")

    repo.write("specs/a.yaml", [new for _, new in pairs])
    planned = live_diff(repo)
    assert planned[f"Deployment/{ns}/removed"]["fields"]["spec.template.spec.serviceAccountName"] == (
        "robot",
        None,
    )
    sync(repo)
    pods = {
        obj["metadata"]["name"]: obj["spec"]["template"]["spec"] for obj in cluster.list("Deployment", ns)
    }
    accounts = {name: pod["serviceAccountName"] for name, pod in pods.items() if "serviceAccountName" in pod}
    assert accounts == {"changed": "other"}
    assert "livenessProbe" not in container_of(cluster.get(pairs[5][0]))
    assert "priorityClassName" not in pods["shared"]
    assert cluster.get(pairs[7][0])["spec"]["ipFamilyPolicy"] == "SingleStack"
    types = [cluster.get(new)["spec"]["policyTypes"] for _, new in pairs[-2:]]
    assert types == [["Ingress"], ["Ingress", "Egress"]]
    assert sync(repo) == {}


def test_a_value_that_no_update_can_remove_fails_until_the_object_may_be_replaced(repo, cluster):
    ns = cluster.namespace()
    taken = cluster.create(plain.service(ns, "finds-a-free-port", type="NodePort"))
    cluster.delete(taken)
    port = {"name": "http", "port": 80}
    pinned = [{**port, "nodePort": taken["spec"]["ports"][0]["nodePort"]}]
    repo.write(
        "specs/a.yaml",
        plain.service(ns, "headless", clusterIP="None"),
        plain.service(ns, "pinned", type="NodePort", ports=pinned),
    )
    sync(repo)
    services = [plain.service(ns, "headless"), plain.service(ns, "pinned", type="NodePort", ports=[port])]
    repo.write("specs/a.yaml", services)
    assert set(actions(live_diff(repo, code=2)).values()) == {"failed"}
    for _ in range(2):  # the failure lasts
        headless, pinned = (change["detail"] for change in sync(repo, code=1).values())
        assert "spec.clusterIP is not in Git" in headless and "nodePort is not in Git" in pinned

    repo.settings(ignore=[{"target": {"kind": "Service"}, "paths": ["/spec/ports/*/nodePort"]}])
    assert list(actions(sync(repo, code=1)).values()) == ["failed", "configured"]

    repo.write(
        "specs/a.yaml", [{**s, "metadata": {**s["metadata"], "annotations": REPLACE}} for s in services]
    )
    assert sync(repo)[f"Service/{ns}/headless"]["replaced"]
    assert cluster.get(services[0])["spec"]["clusterIP"] != "None"


def test_a_null_is_absent_unless_the_field_is_nullable(repo, cluster):
    ns = cluster.namespace()
    group = f"{ns}.example.com"
    text = {"type": "string"}
    properties = {"tags": {"type": "array", "items": text}, "note": {**text, "nullable": True}, "size": text}
    crd = plain.definition(group, "Widget", spec={"type": "object", "properties": properties})
    for spec in ({"tags": None}, {"tags": ["a"]}, {"tags": None}):
        widget = document(f"{group}/v1", "Widget", ns, "w", spec={"size": "s", "note": None, **spec})
        repo.write("specs/a.yaml", crd, widget)
        sync(repo)
        assert cluster.get(widget)["spec"] == {"size": "s", "note": None} | (spec if spec["tags"] else {})
    assert sync(repo) == {}


def test_a_default_pull_policy_follows_the_image_to_and_from_latest(repo, cluster):
    ns = cluster.namespace()
    for image, policy in [(":5000/a:1", "IfNotPresent"), (":5000/a", "Always"), ("/a:2", "IfNotPresent")]:
        web = plain.deployment(ns, "web", {"image": f"registry.example.com{image}"}, replicas=0)
        repo.write("specs/web.yaml", web)
        plain.sync(repo)
        assert plain.container_of(cluster.get(web))["imagePullPolicy"] == policy
    assert plain.sync(repo) == {}
    repo.write("specs/web.yaml", {**web, "spec": {**web["spec"], "minReadySeconds": 1}})
    plain.sync(repo)
    assert plain.container_of(cluster.get(web))["imagePullPolicy"] == "IfNotPresent"
