"""What leaves Git is pruned, and nothing else."""

import subprocess

from tests.support.pruning import (
    KEEP,
    anchored,
    annotate,
    api_down,
    definition,
    deletes,
    deployment,
    secret,
    service,
    sync,
    uid,
    widget,
)
from tests.support.specs import binding, config_map, document, namespace, release, target, team, website


def test_dependents_go_first_and_each_delete_is_tied_to_a_uid(repo, cluster, proxy):
    name = cluster.unique("plain")
    objects = [deployment(name, "a"), config_map(name, "a"), namespace(name)]
    sync(anchored(repo), objects)
    uids = [uid(cluster, each) for each in objects]
    sync(repo, [])
    pruned = [seen for seen in proxy.writes() if seen.method == "DELETE" and "/appstatuses/" not in seen.path]
    sent = [seen.json()["preconditions"]["uid"] for seen in pruned]
    assert list(dict.fromkeys(sent)) == uids


def test_a_moved_file_or_a_new_api_version_keeps_the_uid(repo, cluster, proxy):
    name = cluster.namespace()
    group = f"{name}.example.com"
    sync(repo, definition(group), widget(group, name, "a"))
    before = uid(cluster, widget(group, name, "a"))
    repo.write("specs/deep/er/moved.json", widget(group, name, "a", version="v2"))
    sync(repo, definition(group))
    assert uid(cluster, widget(group, name, "a")) == before
    assert deletes(proxy) == []


def test_an_api_that_is_down_stops_no_other_kind_and_is_not_forgotten(repo, cluster):
    name, group = cluster.namespace(), "down.example.com"
    sync(anchored(repo), config_map(name, "a"))
    kinds = ["ConfigMap", f"Widget.{group}"]
    cluster.patch("GitSync", repo.name, {"status": {"kinds": kinds}}, subresource="status")
    with api_down(cluster, group):
        outcome = sync(repo, config_map(name, "b"))
    assert [*outcome.created, *outcome.pruned] == [f"ConfigMap/{name}/b", f"ConfigMap/{name}/a"]
    assert cluster.get("GitSync", repo.name)["status"]["kinds"] == kinds


def test_a_denied_delete_and_a_half_applied_commit_are_pruned_later_though_their_kind_left(
    repo, cluster, proxy
):
    name = cluster.namespace()
    half = [document("v1", "ServiceAccount", name, "made"), service(name, "refused", {"bad label": "x"})]
    sync(anchored(repo), half, code=1)
    denial = proxy.answer(403, method="DELETE", message="not yours to delete", times=None)
    assert sync(repo, [], code=1).failed == {f"ServiceAccount/{name}/made": "not yours to delete"}
    assert "ServiceAccount" in cluster.get("GitSync", repo.name)["status"]["kinds"]
    denial.remove()
    assert list(sync(repo).pruned) == [f"ServiceAccount/{name}/made"]
    assert cluster.get("GitSync", repo.name)["status"]["kinds"] == ["ConfigMap"]


def test_a_copied_label_or_another_syncs_object_is_neither_pruned_nor_written(
    repo, make_repo, cluster, proxy
):
    name = cluster.namespace()
    sync(repo, service(name, "a", {"app": "a"}), document("v1", "Endpoints", name, "manual"))
    labels = cluster.get("Service", name, "a")["metadata"]["labels"]
    copied = cluster.create(document("v1", "Endpoints", name, "a", labels=labels))
    before = cluster.get("Service", name, "a")
    other = anchored(make_repo())
    conflict = sync(other, service(name, "a", {"app": "b"}), code=1)
    assert f"belongs to the sync '{repo.name}'" in conflict.failed[f"Service/{name}/a"]
    sync(other, [])
    sync(repo)
    assert deletes(proxy) == []
    assert (cluster.get(copied), cluster.get(before)) == (copied, before)


def test_what_is_annotated_not_to_be_pruned_is_orphaned_and_can_come_back(repo, cluster, proxy):
    name = cluster.unique("team")
    specs = [
        team(name, annotations=KEEP),
        website(name, "a", annotations=KEEP),
        config_map(name, "a", old="1"),
    ]
    sync(anchored(repo), specs)
    annotate(cluster, specs[2], {"gitops-ctl.dev/prune": "False"})
    before = [uid(cluster, each) for each in specs]
    assert len(sync(repo, [], allow=[f"Namespace/{name}"]).orphaned) == 3
    assert sync(repo).orphaned == {}

    sync(repo, specs[:2], config_map(name, "a", new="2"), allow=[])
    assert [uid(cluster, each) for each in specs] == before
    assert cluster.get(specs[2])["data"] == {"new": "2"}
    assert deletes(proxy) == []


def test_a_document_in_doubt_stops_pruning_only_where_its_entry_may_write(repo, cluster, tools, home):
    public = subprocess.run(["age-keygen"], capture_output=True, text=True, check=True).stderr.split()[-1]
    broken, locked, unknown, gone, fine = names = [cluster.namespace() for _ in range(5)]
    repo.settings(specs=["specs", *({"path": f"teams/{name}", "namespaces": [name]} for name in names)])
    for name in names:
        repo.write(f"teams/{name}/a.yaml", config_map(name, "a"))
    sync(anchored(repo))

    repo.write(f"teams/{broken}/a.yaml", "<<<<<<< HEAD\nkind: [")
    path = repo.write(
        f"teams/{locked}/a.yaml",
        secret(locked) | {"stringData": {f"gitops-ctl.namespace.{locked}": "allowed"}},
    )
    subprocess.run(
        ["sops", "encrypt", "-i", "--age", public, "--encrypted-regex", "^stringData$", path], check=True
    )
    repo.write(f"teams/{unknown}/a.yaml", widget("nowhere.example.com", unknown, "a"))
    repo.remove(f"teams/{gone}")
    repo.write(f"teams/{fine}/a.yaml", [])
    outcome = sync(repo, code=1)
    assert set(outcome.held) == {f"ConfigMap/{name}/a" for name in names[:4]}
    assert (list(outcome.pruned), outcome.approvals) == ([f"ConfigMap/{fine}/a"], {})

    repo.settings(prune={"allow": ["ConfigMap/*/a"]})
    assert sync(repo, "\t: {", code=1).pruned == {}


def test_objects_keep_their_uids_between_being_declared_and_being_children(repo, cluster):
    names = [cluster.unique("moving") for _ in range(4)]
    name, labels = names[0], {"app": "site"}
    plain = [*map(namespace, names), deployment(name, "site", labels), service(name, "site", labels)]
    teams = [team(each, namespaceLabels={"pod-security.kubernetes.io/enforce": "baseline"}) for each in names]
    site = website(name, "site", selector=labels)
    bound = [
        release(name, "v1", template=site["spec"]),
        target(name, "here"),
        binding(name, "b", "v1", "here"),
    ]
    sync(repo, plain)
    before = [uid(cluster, each) for each in plain]
    sites = set()
    for specs in ([*teams, site], [*teams, *bound], [*teams, site], plain):
        sync(repo, specs)
        assert [uid(cluster, each) for each in plain] == before
        sites.add(uid(cluster, site))
    assert len(sites - {None}) == 1
    assert cluster.list("TeamNamespace") == cluster.list("Website") == []
    assert not any("ownerReferences" in cluster.get(each)["metadata"] for each in plain)


def test_a_site_stays_while_the_manifest_that_is_to_inherit_its_child_is_refused(repo, cluster):
    name = cluster.namespace()
    sync(anchored(repo), website(name, "site"))
    before = uid(cluster, "Deployment", name, "site")
    for _ in range(2):
        sync(repo, deployment(name, "site", {"another": "selector"}), code=1)
        (held,) = cluster.get("GitSync", repo.name)["status"]["held"]
        assert held["reason"] == f"Deployment/{name}/site would go with it, and it is still declared"
    sync(repo, website(name, "site"))
    assert uid(cluster, "Deployment", name, "site") == before
