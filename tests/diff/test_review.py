"""What a review makes of changes, such as those in a plan against a cluster."""

import json

import pytest

from gitops_ctl.diff.review import review
from gitops_ctl.model import well_known
from gitops_ctl.model.changes import Action, Change
from gitops_ctl.model.identity import Key
from gitops_ctl.report.diff.as_json import as_json
from gitops_ctl.report.diff.as_markdown import as_markdown
from gitops_ctl.report.diff.as_text import as_text
from tests.support.specs import config_map, document, namespace, website

RBAC = "rbac.authorization.k8s.io/v1"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def change(before, after, action=None, **flags):
    action = action or (Action.CONFIGURED if before and after else Action.CREATED if after else Action.PRUNED)
    return Change(Key.of(after or before), action, before, after, **flags)


def findings(*changes):
    return [(finding.topic.name, finding.worded(str)) for finding in review(changes).findings]


def served(obj, version):
    """The object as a cluster holds it, after this many writes."""
    mark = str(version)
    meta = {
        **dict.fromkeys(("uid", "resourceVersion", "generation", "creationTimestamp"), mark),
        "managedFields": [{"manager": mark}],
        "ownerReferences": [{"kind": "Owner", "name": "one", "uid": mark}],
        "finalizers": ["web.example.com/finalizer"][: version - 1],
        "labels": {well_known.SYNC: mark},
        "annotations": dict.fromkeys((well_known.APPLIED, well_known.CONTENT, well_known.TARGET_API), mark),
    }
    return {**obj, "metadata": obj["metadata"] | meta, "status": {"seen": mark}}


def test_bookkeeping_is_no_difference_unless_the_object_is_adopted():
    before, after = served(website("shop", "a"), 1), served(website("shop", "a"), 2)
    assert not review([change(before, after), change(after, after, Action.UNCHANGED)]).differs
    assert findings(change(before, after, adopted=True)) == [("ADOPTED", "Website/shop/a")]


@pytest.mark.parametrize("form", [as_text, as_markdown, as_json])
def test_a_plan_shows_its_holds_failures_and_remarks(form):
    old, new = config_map("shop", "a", key="1"), config_map("shop", "a", key="2")
    changes = [
        change(old, new, drift=True, replaced=True),
        change(None, config_map("new", "b"), checked=False),
        change(namespace("old"), None, Action.HELD, detail="it holds a Secret", approval="Namespace/gone"),
        change(None, config_map("shop", "c"), Action.FAILED, detail="the webhook said no"),
    ]
    report = form([review(changes)], "the cluster")
    for expected in ("drift", "replaced", "not server-checked", "it holds a Secret", "Namespace/gone"):
        assert expected in report
    assert report.index("the webhook said no") < report.index("it holds a Secret") < report.index("data.key")


def test_without_a_dry_run_the_servers_defaults_do_not_look_removed(cluster):
    home, labels = cluster.namespace(), {"app": "a"}

    def deployment(**container):
        containers = [{"name": "web", "image": "a:1", **container}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
        spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
        return document("apps/v1", "Deployment", home, "a", spec=spec)

    live = cluster.apply(deployment(workingDir="/srv"))
    (entry,) = review([change(live, deployment(), checked=False)]).entries
    assert [field.name for field in entry.fields] == ["spec.template.spec.containers[web].workingDir"]


def secret(annotations=None, **data):
    return document("v1", "Secret", "shop", "db", annotations=annotations, data=data)


@pytest.mark.parametrize("form", [as_text, as_markdown, as_json])
@pytest.mark.parametrize("action", list(Action))
def test_no_secret_value_is_shown(form, action):
    old = secret({LAST_APPLIED: "hunter1", "kapp.k14s.io/original": "hunter2"}, kept="hunter3", key="hunter4")
    new = secret(kept="hunter3", key="hunter5", added="hunter6") | {"stringData": {"more": "hunter7"}}
    copy = document("v1", "ConfigMap", "shop", "db", annotations={LAST_APPLIED: "hunter8"})
    pairs = [(old, new), (None, old), (old, None), (copy, config_map("shop", "db"))]
    assert "hunter" not in form([review(change(*pair, action) for pair in pairs)], "the cluster")


def test_a_secret_shows_which_keys_changed():
    report = as_json([review([change(secret(a="1", b="2", c="3"), secret(a="1", b="4", d="5"))])], "x")
    assert json.loads(report)["clusters"][0]["changes"][0]["fields"] == [
        {"path": "data.b", "before": "***", "after": "***"},
        {"path": "data.c", "before": "***", "after": None},
        {"path": "data.d", "before": None, "after": "***"},
    ]


def role(*verbs):
    return document(
        RBAC, "Role", "shop", "a", rules=[{"apiGroups": [""], "resources": ["secrets"], "verbs": verbs[0]}]
    )


def pods(account):
    return document("apps/v1", "Deployment", "shop", "a", spec={"template": {"spec": account}})


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (role(["get"]), role(["list", "get"]), "now allows get,list on secrets"),
        (role(["get"]), None, "no longer allows get on secrets"),
        (
            None,
            document(
                RBAC, "ClusterRole", None, "a", labels={"rbac.authorization.k8s.io/aggregate-to-view": "true"}
            ),
            "aggregation",
        ),
        (
            namespace("a", labels={"pod-security.kubernetes.io/enforce": "baseline"}),
            namespace("a"),
            "baseline to unset",
        ),
        (
            namespace("a"),
            namespace("a", annotations={well_known.RELEASES_FROM: "b"}),
            "accepts releases from b",
        ),
        (None, document("v1", "Service", "shop", "a", spec={"type": "LoadBalancer"}), "from outside"),
        (document("networking.k8s.io/v1", "NetworkPolicy", "shop", "a"), None, "network rules are removed"),
        (pods({}), pods({"serviceAccountName": "admin"}), "service account admin"),
    ],
)
def test_changes_of_access_are_named(before, after, words):
    assert any(topic == "ACCESS" and words in text for topic, text in findings(change(before, after)))


@pytest.mark.parametrize("nonsense", ["text", 7, [None, 7, {"name": 7}], {"name": []}])
def test_a_manifest_of_the_wrong_shape_is_still_reported(nonsense):
    fields = dict.fromkeys(("spec", "rules", "subjects", "roleRef", "data"), nonsense)
    kinds = [(RBAC, "Role"), (RBAC, "RoleBinding"), ("v1", "Service"), ("apps/v1", "StatefulSet")]
    changes = [change(document(*kind, "shop", "a"), document(*kind, "shop", "a", **fields)) for kind in kinds]
    assert "4 to change" in as_text([review(changes)], "HEAD")
