import pytest

from gitops_ctl.check.objects import object_faults
from gitops_ctl.model.identity import Key
from tests.check.checking import workload
from tests.support.cluster import ApiFailure
from tests.support.specs import document, namespace

LEVEL = "pod-security.kubernetes.io/enforce"
POD = workload()["spec"]["template"]["spec"]
CONTAINER = POD["containers"][0]


def container(**fields):
    return {**POD, "containers": [{**CONTAINER, **fields}]}


def context(**fields):
    return container(securityContext={**CONTAINER["securityContext"], **fields})


PODS = [
    POD,
    {"containers": [{"name": "a", "image": "a:1"}]},
    {
        "os": {"name": "windows"},
        "containers": [{"name": "a", "image": "a:1", "securityContext": {"runAsNonRoot": True}}],
    },
    {**POD, "hostIPC": True},
    {**POD, "initContainers": [{"name": "init", "image": "a:1"}]},
    {**POD, "volumes": [{"name": "a", "hostPath": {"path": "/"}}]},
    {**POD, "volumes": [{"name": "a", "nfs": {"server": "a", "path": "/"}}]},
    {**POD, "volumes": [{"name": "a"}]},
    {**context(procMount="Unmasked"), "hostUsers": False},
    container(ports=[{"containerPort": 80, "hostPort": 80}]),
    container(livenessProbe={"httpGet": {"host": "example.com", "port": 80}}),
    container(securityContext={"privileged": True}),
    context(runAsUser=0),
    context(runAsNonRoot=False),
    context(allowPrivilegeEscalation=True),
    context(capabilities={"drop": ["all"]}),
    context(capabilities={"drop": ["ALL"], "add": ["CHOWN"]}),
    context(capabilities={"drop": ["ALL"], "add": ["NET_RAW"]}),
    context(seccompProfile={"type": "Unconfined"}),
    context(seLinuxOptions={"type": "spc_t"}),
    context(seLinuxOptions={"type": "container_t", "level": "s0"}),
]


@pytest.mark.parametrize(
    ("level", "version"), [("baseline", "latest"), ("restricted", "latest"), ("restricted", "v1.21")]
)
def test_a_pod_is_refused_exactly_when_the_server_refuses_it(cluster, eventually, level, version):
    name = cluster.unique(level)
    home = namespace(name, labels={LEVEL: level, f"{LEVEL}-version": version})
    cluster.create(home)
    eventually(lambda: cluster.get("ServiceAccount", name, "default"))
    for spec in PODS:
        pod = document("v1", "Pod", name, "a", spec=spec)
        ours = object_faults({Key.of(home): home, Key.of(pod): pod}, version="1.34")
        try:
            cluster.apply(pod, dry_run=True)
            assert ours == [], spec
        except ApiFailure as failure:
            assert "PodSecurity" in failure.message or "privileged: Forbidden" in failure.message
            assert {each.problem.check for each in ours} == {"pod-security"}, spec
