"""What `validate` says of a manifest, and where it points."""

import pytest

from gitops_ctl.api.hints import closest
from gitops_ctl.check import constraints, rules, schemas
from gitops_ctl.check.cron import schedule_fault
from tests.check.checking import validate, workload
from tests.support.specs import (
    binding,
    config_map,
    document,
    namespace,
    profile,
    release,
    target,
    team,
    website,
)

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      volumes: [{name: data}]
      containers:
        - name: web
          image: web:1
          imagePullPolicy: Always
          env:
            - {name: A, value: a}
            - {name: B, value: b}
          volumeMounts: [{name: data, mountPath: /data}]
          resources: {requests: {memory: 512Mi}}
"""
HOST_NETWORK = {"op": "add", "path": "/spec/template/spec/hostNetwork", "value": True}


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [
        ("replicas: 2", "replicas: two", "5:13: `replicas` must be a whole number, not text"),
        (
            "replicas: 2",
            'replicas: "2"',
            "5:13: `replicas` must be a whole number, not text (remove the quotes)",
        ),
        (
            "containers",
            "contianers",
            "12:7: unknown field `contianers` in `spec` (did you mean `containers`?)",
        ),
        ("volumes", "volums", "11:7: unknown field `volums` in `spec` (did you mean `volumes`?)"),
        ("  selector: {matchLabels: {app: web}}\n", "", "4:1: `selector` is required"),
        ("Always", "always", "15:28: `imagePullPolicy` must be one of Always, IfNotPresent, Never (did you"),
        ("resources: {requests: {memory: 512Mi}}", "limits: {}", "(indent it under `resources`)"),
        ("      volumes", "    volumes", "invalid YAML"),
        ("imagePullPolicy: Always", "dnsPolicy: None", "(indent it less: it belongs in `spec`)"),
        ("labels: {app: web}", "labels: {app: wbe}", "9:21: the selector does not match"),
        ("name: B", "name: A", "18:22: an earlier item of this list has the same `name`"),
        (
            "name: data, mount",
            "name: dtaa, mount",
            "19:33: the pod has no volume `dtaa` (did you mean `data`?)",
        ),
        ("512Mi}", "512Mi}, limits: {memory: 1Mi}", "the memory request must not be above its limit"),
        ("512Mi", "512m", "(did you mean `512Mi`?)"),
        (
            "apps/v1",
            "apps/v1beta2",
            "1:13: Kubernetes 1.37 does not serve Deployment in apps/v1beta2 (use `apps/v1`",
        ),
        (
            "apps/v1",
            "extensions/v1beta1",
            "1:13: Kubernetes removed Deployment from this API (use `apps/v1`)",
        ),
        ("shop}", "shop, finalizers: true}", "3:52: `finalizers` must be a list"),
        (
            "shop}",
            'shop, annotations: {gitops-ctl.dev/prun: "false"}}',
            "(did you mean `gitops-ctl.dev/prune`?)",
        ),
        (
            "shop}",
            'shop, annotations: {gitops-ctl.io/prune: "false"}}',
            "(did you mean `gitops-ctl.dev/prune`?)",
        ),
        ("shop}", "shop, annotations: {gitops-ctl.dev/prune: never}}", 'must be "true" or "false"'),
        ("shop}", 'shop, labels: {gitops-ctl.dev/prune: "false"}}', "has no effect as a label"),
        ("shop}", "shop, annotations: {gitops-ctl.dev/skip-check: qouta}}", "(did you mean `quota`?)"),
        ("  replicas: 2\n", "<<<<<<< HEAD\n  replicas: 2\n=======\n>>>>>>> b\n", "5:1: a merge conflict"),
    ],
)
def test_one_mistake_gives_one_message_with_its_position_and_fix(repo, right, wrong, expected):
    (found,) = validate(repo, DEPLOYMENT.replace(right, wrong))
    assert expected in str(found)


def test_unrelated_mistakes_in_one_object_all_show(repo):
    text = DEPLOYMENT.replace("replicas: 2", "replicas: two").replace("imagePullPolicy", "pullPolicy")
    text = text.replace("name: B", "name: A").replace("name: data, mount", "name: x, mount")
    assert [each.position.line for each in validate(repo, text)] == [5, 15, 18, 19]
    assert [each.position.line for each in validate(repo, text.replace("value: a", "value: 1"))] == [
        5,
        15,
        17,
        18,
        19,
    ]


def test_empty_fields_are_no_mistake(repo):
    text = DEPLOYMENT.replace("Always", "").replace("value: a", "value: ").replace("replicas: 2", "strategy:")
    assert validate(repo, text) == []


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("replicaCount: 2\nimage: {tag: a}\n", "a Helm values.yaml"),
        ('{"name": "site", "version": "1.0.0"}', "a package.json"),
        ("apiVersion: v2\nname: site\nversion: 1.0.0\n", "a Helm Chart.yaml"),
        ("on: push\njobs: {}\n", "a GitHub Actions workflow"),
    ],
)
def test_a_stray_file_is_named_for_what_it_is(repo, text, what):
    assert validate(repo, text)[0].message == f"this looks like {what}, not a Kubernetes object"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(("livenessPath", None), ("minReplicas", None), ("egress", None), ("env", None)),
        *(("readynessPath", "readinessPath"), ("readiness_path", "readinessPath"), ("mem", "memory")),
        ("ignress", "ingress"),
    ],
)
def test_a_name_is_suggested_only_if_it_means_the_same(typed, meant):
    assert closest(typed, ["readinessPath", "maxReplicas", "ingress", "envFrom", "memory"]) == meant


def test_a_schedule_is_read_as_the_server_reads_it(cluster):
    home = cluster.namespace()
    job = {"spec": workload(kind="Job")["spec"]}
    for schedule in (
        *("0 3 * * *", "*/5 1-3,7 ? JAN-mar sun", "5/10 * * * *", "@daily", "@every 1h30m", "1,,2 * * * *"),
        *("60 * * * *", "* * 0 * *", "* * * * 7", "* * * * * *", "*/0 * * * *", "5-1 * * * *", "@reboot"),
        *("TZ=UTC 0 3 * * *", "* * L * *", "@every day", "0 3 * * monday"),
    ):
        obj = document("batch/v1", "CronJob", home, "a", spec={"schedule": schedule, "jobTemplate": job})
        try:
            accepted = bool(cluster.apply(obj, dry_run=True))
        except AssertionError:
            accepted = False
        assert (schedule_fault(schedule) is None) == accepted, schedule


def test_data_is_limited_to_one_mebibyte(repo):
    assert validate(repo, config_map("shop", "a", a="x" * 2**20)) == []
    (found,) = validate(repo, config_map("shop", "a", a="x" * 2**19, b="é" * (2**18 + 1)))
    assert (found.check, "1,048,578 bytes" in found.message) == ("size", True)


def test_fields_and_versions_are_those_of_the_chosen_release(repo):
    shared = workload(pod={"resources": {"limits": {"cpu": 1}}})  # since 1.32
    flow = document("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", None, "a")  # until 1.31
    (found,) = validate(repo, shared, flow)
    assert found.hint.startswith("use `flowcontrol.apiserver.k8s.io/v1`, or set")
    repo.settings(kubernetesVersion="1.30")
    assert [each.message for each in validate(repo)] == ["unknown field `resources` in `spec`"]
    repo.settings(kubernetesVersion="1.99")
    assert [each.severity for each in validate(repo, workload(fromTheFuture=1))] == ["warning"]


def test_an_annotation_skips_one_check_on_one_object(repo):
    skip = {"gitops-ctl.dev/skip-check": "pod-security"}
    site = website("shop", "site", annotations=skip, patches={"deployment": [HOST_NETWORK]})
    skipping = workload("a", annotations=skip, pod={"hostPID": True}, imagePullPolicy="no")
    found = validate(repo, team("shop", cpu=9), site, skipping, workload("b", pod={"hostIPC": True}))
    assert [each.check for each in found if each.check != "quota"] == ["schema", "pod-security"]
    assert [each.source.strip() for each in found if each.check == "pod-security"] == ["hostIPC: true"]


def test_an_error_in_a_patched_field_points_at_the_patch(repo):
    at = "/spec/template/spec/containers"
    repo.write(
        "gitops.yaml",
        "patches:\n- target: {kind: Deployment}\n  patch:\n"
        f"  - {{op: add, path: {at}/-, value: {{name: last, image: a, tty: 1}}}}\n"
        f"  - {{op: add, path: {at}/0, value: {{name: first, image: a}}}}\n"
        f"  - {{op: add, path: {at}/-, value: {{name: end, image: a}}}}\n"
        "  - {op: replace, path: /spec/replicas, value: -1}\n",
    )
    found = validate(repo, DEPLOYMENT.replace("Always", "always"))
    assert [each.position[:2] for each in found] == [
        ("gitops.yaml", 4),
        ("gitops.yaml", 7),
        ("specs/a.yaml", 15),
    ]
    assert found[0].message == "Deployment/shop/web: `tty` must be true or false, not a number"


def test_an_error_in_a_specs_child_points_at_its_source(repo):
    template = {"image": "a:1", "patches": {"deployment": [HOST_NETWORK]}}
    repo.write("specs/release.yaml", release("shop", "v1", template=template))
    repo.write(
        "specs/site.yaml",
        website("shop", "a", envFrom=[{"secretRef": {"name": "login"}}], migrate={"command": ["a"]}),
    )
    refused, missing = validate(repo, team("shop"), target("shop", "eu"), binding("shop", "b", "v1", "eu"))
    assert (refused.position.file, refused.source.strip()) == ("specs/release.yaml", "value: true")
    assert "forbids `hostNetwork`" in refused.message
    assert (missing.position.file, missing.source.strip()) == ("specs/site.yaml", "name: login")


def test_an_error_that_a_target_patches_in_points_at_that_target(repo):
    patch = [{"op": "add", "path": "/patches", "value": {"deployment": [HOST_NETWORK]}}]
    repo.write("specs/eu.yaml", target("shop", "eu", nameSuffix="-eu", patch=patch))
    (found,) = validate(
        repo, team("shop"), release("shop", "v1"), target("shop", "us"), profile("shop", "p", "v1")
    )
    assert (found.position.file, found.source.strip()) == ("specs/eu.yaml", "value: true")


def test_references_to_nothing_are_warnings(repo):
    def variable(name, **more):
        return {"name": name, "valueFrom": {"configMapKeyRef": {"name": "settings", "key": name, **more}}}

    def service(name):
        return document(
            "v1", "Service", "shop", name, spec={"selector": {"app": name}, "ports": [{"port": 80}]}
        )

    volumes = [
        {"name": "a", "persistentVolumeClaim": {"claimName": "files"}},
        {"name": "b", "secret": {"secretName": "issued"}},
        {"name": "c", "configMap": {"name": "kube-root-ca.crt"}},
    ]
    backend = {"defaultBackend": {"service": {"name": "wbe", "port": {"number": 80}}}}
    found = validate(
        repo,
        namespace("shop"),
        config_map("shop", "settings", mode="a"),
        document("cert-manager.io/v1", "Certificate", "shop", "tls", spec={"secretName": "issued"}),
        workload(
            pod={"serviceAccountName": "robot", "volumes": volumes},
            env=[variable("mode"), variable("mdoe"), variable("extra", optional=True)],
        ),
        *(service("web"), service("idle")),
        document("networking.k8s.io/v1", "Ingress", "shop", "web", spec=backend),
    )
    assert {each.severity for each in found} == {"note", "warning"}
    assert sorted(each.message.partition(";")[0] for each in found if each.severity == "warning") == [
        "ConfigMap/shop/settings has no key `mdoe`",
        "the repo does not declare PersistentVolumeClaim/shop/files",
        "the repo does not declare Service/shop/wbe",
        "the repo does not declare ServiceAccount/shop/robot",
        "this Service selects no pod that the repo declares",
    ]


def test_every_shipped_schema_builds_and_every_constraint_names_a_real_field():
    fields = {}
    for number in schemas.RELEASES:
        found = schemas.release(f"1.{number}")
        for name in found.kinds.values():
            found.schema(name)
        for schema in found._schemas.values():
            fields.setdefault(schema.get("title"), {"+"}).update(schema.get("properties", ()))
    assert rules.RULES.keys() <= fields.keys()
    named = {(title, field) for title, entry in constraints._BY_TYPE.items() for field in entry}
    assert {each for each in named if each[1] not in fields.get(each[0], ())} == set()
    assert sum(path.stat().st_size for path in schemas.FOLDER.iterdir()) < 3_000_000
