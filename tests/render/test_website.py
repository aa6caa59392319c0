import copy

import pytest

from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import CONFIG_MAP, SECRET
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key
from gitops_ctl.render import team_namespace, website
from tests.api.cases import EVERY_FEATURE, FULL_SITE, check, mutants, site, team
from tests.support import specs

POD = "/spec/template/spec"


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def template(body, contents=None):
    return website.children(body, contents or {})[0]["spec"]["template"]


def test_a_live_resource_renders_like_the_checked_document_and_is_left_alone():
    for body in mutants(seed=4, count=800):
        clean, problems = check(body)
        if problems or body["kind"] not in ("Website", "TeamNamespace"):
            continue
        module, more = (website, [{}]) if body["kind"] == "Website" else (team_namespace, [])
        original = copy.deepcopy(body)
        try:
            children = module.children(body, *more)
        except SpecError:
            continue
        assert children == module.children(clean, *more)
        assert [Key.of(each) for each in children if each["kind"] != "Job"] == module.expected_children(body)
        assert body == original


def test_a_selector_is_used_exactly_and_the_pods_carry_it():
    selector = {"app": "old", well_known.MANAGED_BY: "Helm"}
    deployment, service = website.children(site(selector=selector), {})
    assert deployment["spec"]["selector"] == {"matchLabels": selector}
    assert service["spec"]["selector"] == selector
    assert selector.items() <= deployment["spec"]["template"]["metadata"]["labels"].items()
    assert deployment["metadata"]["labels"][well_known.MANAGED_BY] == well_known.TOOL


@pytest.mark.parametrize(
    ("resources", "requests"),
    [
        ({"limits": {"cpu": 2, "memory": "1Gi"}}, {"cpu": "50m", "memory": "64Mi"}),
        ({"limits": {"cpu": "0.01", "memory": "32Mi"}}, {"cpu": "10m", "memory": "32Mi"}),
        ({"requests": {"cpu": 1}}, {"cpu": "1", "memory": "64Mi"}),
    ],
)
def test_default_requests_never_exceed_a_limit(resources, requests):
    assert template(site(resources=resources))["spec"]["containers"][0]["resources"]["requests"] == requests


def test_a_site_reads_what_its_variables_and_patched_in_volumes_and_containers_name():
    volumes = [
        {"name": "a", "secret": {"secretName": "tls"}},
        {"name": "b", "configMap": {"name": "pages"}},
        {"name": "c", "projected": {"sources": [{"secret": {"name": "bundle"}}, {"downwardAPI": {}}]}},
    ]
    init = [{"name": "init", "image": "init:1", "envFrom": [{"secretRef": {"name": "database"}}]}]
    patches = {"deployment": [add(f"{POD}/volumes", volumes), add(f"{POD}/initContainers", init)]}
    assert website.reads(site(**{**FULL_SITE, "patches": patches})) == [
        *(CONFIG_MAP.key("default", name) for name in ("pages", "settings")),
        *(SECRET.key("default", name) for name in ("bundle", "database", "keys", "tls")),
    ]


def test_only_a_change_to_what_a_site_reads_rolls_it():
    body, read, unread = site(**FULL_SITE), SECRET.key("default", "keys"), SECRET.key("other", "keys")
    assert "annotations" not in template(body, {unread: "1"})["metadata"]
    assert template(body, {read: "1", unread: "1"}) == template(body, {read: "1", unread: "2"})
    assert template(body, {read: "1"}) != template(body, {read: "2"})


@pytest.mark.parametrize(
    ("child", "operation", "words"),
    [
        ("deployment", add("/kind", "StatefulSet"), "kind"),
        ("deployment", add("/apiVersion", "apps/v2"), "apiVersion"),
        ("deployment", add("/metadata/name", "other"), "metadata.name"),
        ("service", {"op": "remove", "path": "/metadata/namespace"}, "metadata.namespace"),
        ("service", add("/metadata/ownerReferences", []), "ownerReferences"),
        ("service", add("/metadata/finalizers", ["a/b"]), "finalizers"),
        ("service", add("/metadata/labels", {}), well_known.MANAGED_BY),
        ("service", add("/metadata/labels/gitops-ctl.dev~1sync", "a"), well_known.SYNC),
        ("service", add("/spec/selector/app", "a"), "selector"),
        ("service", add("/spec/ports/0/port", "http"), "malformed"),
        ("service", add("/status", {}), "unknown field `status`"),
        ("deployment", {"op": "remove", "path": "/spec/selector"}, "selector"),
        ("deployment", add("/spec/template/metadata/labels/app.kubernetes.io~1instance", "a"), "pod label"),
        ("deployment", add("/spec/template/metadata/annotations", {"port": 80}), "quote it"),
        ("deployment", add(f"{POD}/containers", []), "malformed"),
        ("deployment", add(f"{POD}/containers/0/resources/limits", {"memory": "1GB"}), "not a quantity"),
        ("deployment", add("", {}), "malformed"),
    ],
)
def test_a_forbidden_patch_is_refused_at_its_operation(child, operation, words):
    harmless = add("/metadata/annotations", {"a": "b"})
    with pytest.raises(SpecError) as raised:
        website.children(site(patches={child: [harmless, operation]}), {})
    problem = raised.value.problem
    assert problem.path == ("spec", "patches", child, 1)
    assert words in problem.message + problem.hint


def test_a_patch_may_build_a_container_up_in_steps():
    steps = [add(f"{POD}/containers/-", {"name": "side"}), add(f"{POD}/containers/1/image", "side:1")]
    assert template(site(patches={"deployment": steps}))["spec"]["containers"][1]["image"] == "side:1"


def container(body):
    return template(body)["spec"]["containers"][0]


def job(**spec):
    return website.children(site(**{"migrate": {"command": ["migrate"]}, **spec}), {})[-1]


def test_a_site_gets_requests_only_while_it_listens_and_a_worker_gets_none():
    assert container(site(port=3000))["readinessProbe"]["tcpSocket"] == {"port": 3000}
    assert container(site(readinessPath="/up"))["readinessProbe"].keys() == {"httpGet"}
    assert container(site())["lifecycle"] == {"preStop": {"sleep": {"seconds": 5}}}
    [deployment] = website.children(site(worker=True), {})
    assert (
        not {"ports", "readinessProbe", "lifecycle"}
        & deployment["spec"]["template"]["spec"]["containers"][0].keys()
    )
    assert container(site(worker=True, livenessPath="/up"))["startupProbe"]["httpGet"]["port"] == 8080


def test_a_read_only_root_has_one_writable_tmp():
    own = {"path": "/tmp/", "emptyDir": {"medium": "Memory"}}
    for mounts, options in (([], {}), ([own], own["emptyDir"])):
        [volume] = template(site(readOnlyRoot=True, mounts=mounts))["spec"]["volumes"]
        assert volume["emptyDir"] == options


def test_a_migration_has_the_sites_settings_and_nothing_that_only_serves():
    patches = [
        add(f"{POD}/nodeSelector", {"pool": "a"}),
        add(f"{POD}/containers/0", {"name": "side", "image": "s:1"}),
    ]
    spec = {**FULL_SITE, **EVERY_FEATURE, "patches": {"deployment": patches}}
    pod, served = job(**spec)["spec"]["template"]["spec"], template(site(**spec))["spec"]
    [migration], web = pod["containers"], served["containers"][1]
    shared = ("name", "image", "env", "envFrom", "volumeMounts", "resources", "securityContext")
    assert migration == {"command": ["manage", "migrate"], **{name: web[name] for name in shared}}
    for name in ("volumes", "nodeSelector", "serviceAccountName", "imagePullSecrets", "securityContext"):
        assert pod[name] == served[name]


@pytest.mark.parametrize("selector", [{}, {"app": "old"}, {"app.kubernetes.io/name": "migration"}])
def test_a_migrations_pod_is_not_selected_by_the_service(selector):
    spec = {"selector": selector} if selector else {}
    service = website.children(site(**spec), {})[1]
    assert (
        not service["spec"]["selector"].items()
        <= job(**spec)["spec"]["template"]["metadata"]["labels"].items()
    )


def test_a_migrations_name_changes_only_with_its_site_image_or_command():
    def name(**spec):
        return job(**spec)["metadata"]["name"]

    assert name() == name(replicas=3, env=[{"name": "A"}], migrate={"command": ["migrate"], "retries": 0})
    long_names = [name(name="a" * 62 + end) for end in "bc"]
    assert len({name(), name(image="site:2"), name(migrate={"command": ["other"]}), *long_names}) == 5
    assert max(map(len, long_names)) <= 63


def test_a_teams_access_gives_one_binding_for_each_role():
    access = [
        {"group": "devs", "role": "edit"},
        {"serviceAccount": "ci/bot", "role": "edit"},
        {"serviceAccount": "local", "role": "view"},
        {"user": "ana", "role": "view"},
    ]
    granted = {
        (each["metadata"]["name"], each["roleRef"]["name"]): [
            (subject["kind"], subject.get("namespace"), subject["name"]) for subject in each["subjects"]
        ]
        for each in team_namespace.children(team(access=access))[2:]
    }
    assert granted == {
        ("team-edit", "edit"): [("Group", None, "devs"), ("ServiceAccount", "ci", "bot")],
        ("team-view", "view"): [("ServiceAccount", "example", "local"), ("User", None, "ana")],
    }


def test_a_teams_quantities_render_alike_however_they_are_written():
    assert team_namespace.children(team(cpu=2, memory="4096Mi")) == team_namespace.children(team())


def test_a_sites_pods_are_admitted_in_its_teams_namespace(cluster, eventually):
    name = cluster.unique("team")
    sites = [
        specs.website(name, "plain"),
        specs.website(name, "limited", resources={"limits": {"cpu": "10m", "memory": "32Mi"}}),
        specs.website(name, "full", **FULL_SITE),
        specs.website(name, "features", **EVERY_FEATURE),
    ]
    for each in team_namespace.children(specs.team(name)):
        cluster.apply(each)
    eventually(lambda: cluster.get("ResourceQuota", name, "team")["status"].get("used"))
    for body in sites:
        for each in website.children(body, {}):
            assert contains(cluster.apply(each), each), "stored in another form, which would look like drift"
    eventually(lambda: len(cluster.list("Pod", name)) == 6)  # one is the migration's, and has ended
    eventually(lambda: cluster.get("ResourceQuota", name, "team")["status"]["used"]["requests.cpu"] == "310m")


def contains(live, wanted):
    if isinstance(wanted, dict):
        return all(key in live and contains(live[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    return live == wanted
