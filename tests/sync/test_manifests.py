"""Plain manifests as people really write them."""

import re

import yaml

from tests.support import plain
from tests.support.plain import actions, live_diff, sync, written
from tests.support.specs import config_map, document, namespace

SHAPES = r"""
apiVersion: v1
kind: Namespace
metadata: {name: NS, labels: {}}
spec:
---
apiVersion: v1
kind: ConfigMap
metadata: {name: text, namespace: NS, annotations: null}
data: {control: "a\0\e[1m\x7f\x85\u2028\uFEFF\U0001F600\r\n\t", empty: "", html: "<a&b>"}
binaryData: {blob: AAEC}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, namespace: NS}, data: {}, immutable: false}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: NS}, stringData: {a: b, empty: ""}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner, namespace: NS}
automountServiceAccountToken: false
secrets: []
imagePullSecrets: []
---
apiVersion: v1
kind: Service
metadata: {name: dns, namespace: NS}
spec:
  clusterIP: ""
  publishNotReadyAddresses: false
  externalIPs: []
  selector: {app: dns}
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}, {name: zero, port: 9, nodePort: 0}]
---
apiVersion: v1
kind: Service
metadata: {name: outer, namespace: NS}
spec: {type: NodePort, selector: {}, ports: [{port: 80, targetPort: http, nodePort: null}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns, namespace: NS, creationTimestamp: null}
spec:
  replicas: null
  paused: false
  minReadySeconds: 0
  strategy: {}
  selector: {matchLabels: {app: dns}, matchExpressions: []}
  template:
    metadata: {labels: {app: dns}, annotations: {}, creationTimestamp: null}
    spec:
      serviceAccount: runner
      hostNetwork: false
      nodeSelector: {}
      affinity: {}
      tolerations: []
      imagePullSecrets: []
      initContainers: null
      securityContext: {}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: memory, emptyDir: {medium: "", sizeLimit: 1024Mi}}
        - {name: text, configMap: {name: text, items: []}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
      containers:
        - name: dns
          image: registry.example.com/dns:1
          args: []
          ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
          resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 2000m, memory: 1.5Gi}}
          volumeMounts: [{name: scratch, mountPath: "/tmp/<a&b>", readOnly: false}]
          readinessProbe: {httpGet: {port: 53}, initialDelaySeconds: 0, timeoutSeconds: 0}
          env:
            - {name: EMPTY, value: ""}
            - {name: NOTHING, value: null}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1000m}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: NS}
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  template: &pod
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "registry.example.com/db:1", resources: {}}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: NS}
spec:
  schedule: 0 3 * * *
  suspend: false
  jobTemplate:
    spec:
      backoffLimit: 0
      template: {spec: {restartPolicy: Never, containers: [{name: a, image: "registry.example.com/a:1"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: lone, namespace: NS}
spec:
  serviceAccountName: runner
  tolerations: []
  volumes: []
  containers: [{name: a, image: "registry.example.com/a:1", volumeMounts: []}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache, namespace: NS}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 0.5Gi}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: NS}, spec: {hard: {count/a.b: 1000}}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: NS}
spec: {limits: [{type: Container, max: {cpu: 4.0}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: NS}
spec: {podSelector: {matchLabels: {}}, ingress: [], egress: [{ports: [{port: 53}]}, {}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front, namespace: NS}
spec: {tls: [], defaultBackend: {service: {name: outer, port: {number: 80}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: NS}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: dns, namespace: NS}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dns}
  maxReplicas: 3
  targetCPUUtilizationPercentage: 70
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NS-all}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: NS}}]}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NS-part, labels: {part-of: NS}}
rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: runner, namespace: NS}
roleRef: {apiGroup: "", kind: ClusterRole, name: NS-all}
subjects: [{kind: Group, name: devs}, {kind: ServiceAccount, name: runner, apiGroup: ""}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: NS, name: outer}, caBundle: ""}
    namespaceSelector: {}
    rules: [{apiGroups: [nothing.example.com], apiVersions: [v1], operations: [CREATE], resources: ["*"]}]
---
apiVersion: NS.example.com/v1beta1
kind: Widget
metadata: {name: one, namespace: NS}
spec: {none: null, list: [], map: {}, zero: 0, unset: false, ratio: 1.0, deep: {items: [{a: 1}, {a: 1}]}}
"""


def test_many_kinds_go_in_one_pass_and_then_cost_no_request(repo, cluster, proxy, eventually):
    ns = cluster.unique()
    repo.write("specs/a.yaml", SHAPES.replace("NS", ns))
    repo.write("specs/z.yaml", plain.definition(f"{ns}.example.com", "Widget", versions=("v1", "v1beta1")))
    planned = live_diff(repo)
    assert proxy.writes(leases=True) == []

    assert actions(sync(repo)) == actions(planned)
    assert list(actions(planned).values()) == ["created"] * (SHAPES.count("\n---\n") + 2)
    assert cluster.get("ConfigMap", ns, "text")["data"] == list(yaml.safe_load_all(SHAPES))[1]["data"]
    eventually(lambda: cluster.get("ClusterRole", f"{ns}-all")["rules"])
    eventually(lambda: cluster.get("Deployment", ns, "dns")["status"]["readyReplicas"])
    # Another controller fills a list that Git has empty, and whose items have owners of their own.
    cluster.patch("ServiceAccount", ns, "runner", {"secrets": [{"name": "login"}]}, manager="tokens")

    proxy.clear()
    assert sync(repo) == {}
    assert written(proxy) == []
    assert [each.path for each in proxy.requests if f"/namespaces/{ns}" in each.path] == []
    assert live_diff(repo, code=0) == {}


def test_a_change_is_shown_and_made_in_the_version_that_git_has(repo, cluster):
    ns = cluster.namespace()
    name = f"HorizontalPodAutoscaler/{ns}/web"
    repo.write("specs/a.yaml", plain.autoscaler(ns, "web", "v1", targetCPUUtilizationPercentage=70))
    sync(repo)
    behavior = {"spec": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 5}}}}
    cluster.patch("HorizontalPodAutoscaler", ns, "web", behavior, manager="kubectl-edit")
    assert sync(repo)[name]["drift"]
    assert "behavior" not in cluster.get("HorizontalPodAutoscaler", ns, "web")["spec"]

    repo.write("specs/a.yaml", plain.autoscaler(ns, "web", "v1", targetCPUUtilizationPercentage=50))
    assert live_diff(repo)[name]["fields"] == {"spec.targetCPUUtilizationPercentage": (70, 50)}


def test_what_leaves_a_manifest_leaves_the_object_with_its_defaults(repo, cluster):
    ns = cluster.namespace()
    login = document("v1", "Secret", ns, "login", stringData={"old": "1", "kept": "2"})
    repo.write(
        "specs/a.yaml", login, plain.deployment(ns, "web", {"readinessProbe": {"httpGet": {"port": 80}}})
    )
    sync(repo)

    del login["stringData"]["old"]
    repo.write("specs/a.yaml", login, plain.deployment(ns, "web", strategy={"type": "Recreate"}))
    assert live_diff(repo)[f"Deployment/{ns}/web"]["fields"]["spec.strategy.rollingUpdate"][1] is None
    sync(repo)
    assert list(cluster.get(login)["data"]) == ["kept"]
    web = cluster.get("Deployment", ns, "web")
    assert web["spec"]["strategy"] == {"type": "Recreate"}
    assert "readinessProbe" not in plain.container_of(web)


def test_a_custom_resources_map_is_emptied_in_the_same_write_as_its_other_changes(repo, cluster, proxy):
    ns = cluster.namespace()
    texts = {"type": "object", "additionalProperties": {"type": "string"}}
    schema = {"type": "object", "properties": {"selector": texts, "more": texts}}
    repo.write("specs/crd.yaml", plain.definition(f"{ns}.example.com", "Widget", spec=schema))

    def declare(**spec):
        repo.write("specs/a.yaml", widget := document(f"{ns}.example.com/v1", "Widget", ns, "one", spec=spec))
        return widget

    declare(selector={"a": "1"})
    sync(repo)
    declare(selector={}, mroe={"b": "1"})
    sync(repo, code=1)
    widget = declare(selector={}, more={"b": "1"})
    assert live_diff(repo)[f"Widget/{ns}/one"]["fields"].keys() == {"spec.selector.a", "spec.more"}
    sync(repo)
    assert (cluster.get(widget)["spec"], cluster.get(widget)["metadata"]["generation"]) == (widget["spec"], 2)
    declare()
    sync(repo)
    assert cluster.get(widget)["spec"] == {}
    proxy.clear()
    assert (sync(repo), written(proxy)) == ({}, [])


def test_an_instance_is_applied_once_a_later_commit_gives_its_crd_the_field(repo, cluster, eventually):
    ns = cluster.namespace()
    group = f"{ns}.example.com"
    schema = {"type": "object", "properties": {"size": {"type": "integer"}}}
    widget = document(f"{group}/v1", "Widget", ns, "one", spec={"colour": "red"})
    repo.write("specs/crd.yaml", plain.definition(group, "Widget", spec=schema))
    repo.write("specs/widget.yaml", widget)
    repo.commit()
    repo.start("sync", "--interval", "0.1")
    (error,) = eventually(lambda: cluster.get("GitSync", repo.name)["status"]["errors"])
    assert "specs/widget.yaml:1" in error and "colour" in error

    schema["properties"]["colour"] = {"type": "string"}
    repo.write("specs/crd.yaml", plain.definition(group, "Widget", spec=schema))
    commit = repo.commit()
    eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"] == commit)
    assert cluster.get(widget)["spec"] == {"colour": "red"}


def test_a_kind_that_is_down_unknown_or_invalid_stops_no_other(repo, cluster, eventually):
    ns = cluster.namespace()
    group = f"{ns}.example.com"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": ns, "name": "absent"}, "insecureSkipTLSVerify": True}
    cluster.create(document("apiregistration.k8s.io/v1", "APIService", None, f"v1.{group}", spec=spec))
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
    eventually(lambda: group in str(cluster.request("GET", "/apis", accept=accept)))
    repo.write(
        "specs/a.yaml",
        document(f"{group}/v1", "Gauge", ns, "down"),
        document("nowhere.example.com/v1", "Gadget", ns, "unknown"),
        plain.autoscaler(ns, "old", "v2beta1"),
        plain.deployment(ns, "typo", replica=2),
        config_map(ns, "fine", a="1"),
    )
    changes = sync(repo, code=1)
    assert changes[f"ConfigMap/{ns}/fine"]["action"] == "created"
    assert "is down" in changes[f"Gauge/{ns}/down"]["detail"]
    assert "CRD missing" in changes[f"Gadget/{ns}/unknown"]["detail"]
    assert "autoscaling/v2" in changes[f"HorizontalPodAutoscaler/{ns}/old"]["detail"]
    assert ".spec.replica" in changes[f"Deployment/{ns}/typo"]["detail"]


def test_a_pass_waits_for_kubernetes_to_set_a_new_namespace_up(repo, cluster, proxy):
    ns = cluster.namespace()
    repo.write("specs/a.yaml", config_map(ns, "counted"))
    refusal = proxy.answer(403, message="status unknown for quota: team", write=True, path="configmaps")
    assert actions(sync(repo)) == {f"ConfigMap/{ns}/counted": "created"}
    assert refusal.hits == 1


def test_wait_knows_the_health_of_workloads_and_of_a_ready_condition(repo, cluster):
    ns = cluster.unique()
    group = f"{ns}.example.com"
    widget = document(f"{group}/v1", "Widget", ns, "one", spec={})
    db = {**plain.deployment(ns, "db"), "kind": "StatefulSet"}
    healthy = [plain.deployment(ns, "web", replicas=2), db, plain.job(ns, "migrate")]
    repo.write("specs/a.yaml", namespace(ns), plain.definition(group, "Widget"), widget, healthy)
    sync(repo, "--wait")
    web, db, job = (cluster.get(each)["status"] for each in healthy)
    assert (web["readyReplicas"], db["readyReplicas"], job["succeeded"]) == (2, 1, 1)

    unready = {"status": {"conditions": [{"type": "Ready", "status": "False", "message": "out of ink"}]}}
    cluster.patch(widget, unready, subresource="status")
    repo.write("specs/b.yaml", plain.deployment(ns, "stuck", {"image": "registry.example.com/unpullable:1"}))
    unfinished = sync(repo, "--wait", "--timeout=0.2", code=1)
    # The pod's own cause follows, if the pod has got that far.
    assert {name: re.sub("(pods ready): .*", r"\1", each["detail"]) for name, each in unfinished.items()} == {
        f"Widget/{ns}/one": "not ready after 0.2 s: out of ink",
        f"Deployment/{ns}/stuck": "not ready after 0.2 s: 0/1 pods ready",
    }


def test_a_job_that_its_ttl_removed_runs_again_only_when_git_asks(repo, cluster, eventually):
    ns = cluster.namespace()
    name = f"Job/{ns}/migrate"

    def runs(job):
        repo.write("specs/job.yaml", job)
        changes = sync(repo)
        eventually(lambda: cluster.get(job) is None)
        return actions(changes) == {name: "created"}

    job = plain.job(ns, "migrate", ttlSecondsAfterFinished=0)
    repo.write("specs/other.yaml", config_map(ns, "other"))
    sync(repo)
    assert runs(job)
    assert not runs(job)
    repo.remove("specs/job.yaml")
    assert sync(repo) == {}
    assert runs(job)

    changed = plain.job(ns, "migrate", "registry.example.com/site:2", ttlSecondsAfterFinished=0)
    changed["metadata"]["finalizers"] = ["example.com/slow"]
    repo.write("specs/job.yaml", changed)
    assert actions(sync(repo)) == {name: "created"}
    eventually(lambda: cluster.get(job)["metadata"]["deletionTimestamp"])
    assert sync(repo) == {}
