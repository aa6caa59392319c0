"""A TeamNamespace's finalizer never takes anyone's data with it."""

from gitops_ctl.kube.client import CONCURRENCY
from gitops_ctl.model.metadata import is_terminating
from tests.support.pruning import KEEP, anchored, annotate, claim, secret, sync, uid
from tests.support.specs import config_map, team

APPROVED = "gitops-ctl.dev/approved-deletion"


def test_a_team_deleted_by_hand_takes_only_an_empty_namespace_and_resumes_when_made_again(repo, cluster):
    _, used, with_digest = names = [cluster.unique("team") for _ in range(3)]
    sync(anchored(repo))
    for name in names:
        cluster.create(team(name))
    sync(repo)
    cluster.create(secret(used))
    cluster.create(claim(with_digest))
    annotate(cluster, team(with_digest), {APPROVED: "the-uid-of-an-earlier-namespace"})
    children = [("Namespace", used), ("ResourceQuota", used, "team"), ("RoleBinding", used, "team-edit")]
    before = [uid(cluster, *child) for child in children]
    for name in names:
        cluster.delete("TeamNamespace", name)

    sync(repo)
    assert cluster.list("TeamNamespace") == []
    assert [bool(uid(cluster, "Namespace", name)) for name in names] == [False, True, True]
    assert not any("ownerReferences" in cluster.get(*child)["metadata"] for child in children)
    events = [each for each in cluster.list("Event", "default") if each["involvedObject"]["name"] == used]
    assert any(f"it holds Secret/{used}/theirs" in each["message"] for each in events)

    sync(repo, team(used))
    assert [uid(cluster, *child) for child in children] == before
    (owner,) = cluster.get(*children[1])["metadata"]["ownerReferences"]
    assert owner["uid"] == uid(cluster, "TeamNamespace", used)


def test_a_declared_team_deleted_by_hand_comes_back_with_its_data(repo, cluster):
    name = cluster.unique("team")
    sync(repo, team(name), claim(name))
    before = uid(cluster, claim(name))
    annotate(cluster, team(name), {APPROVED: uid(cluster, "Namespace", name)})
    cluster.delete("TeamNamespace", name)
    sync(repo)
    assert uid(cluster, "TeamNamespace", name)
    assert uid(cluster, "Namespace", name)
    assert uid(cluster, claim(name)) == before


def test_an_approval_does_not_outlive_a_failed_delete(repo, cluster, proxy):
    reverted, withdrawn = names = [cluster.unique("team") for _ in range(2)]
    sync(anchored(repo), map(team, names))
    for name in names:
        cluster.create(secret(name))
    proxy.answer(403, method="DELETE", times=None)
    sync(repo, [], allow=[f"Namespace/{name}" for name in names], code=1)
    assert all(APPROVED in cluster.get(team(name))["metadata"]["annotations"] for name in names)
    proxy.heal()

    assert list(sync(repo, team(reverted), allow=[], code=1).held) == [f"TeamNamespace/{withdrawn}"]
    assert not any(APPROVED in cluster.get(team(name))["metadata"]["annotations"] for name in names)


def test_the_finalizer_looks_again_at_what_came_after_the_verdict(repo, cluster, proxy):
    empty, approved = names = [cluster.unique("team") for _ in range(2)]
    sync(anchored(repo), map(team, names))
    proxy.hook(lambda _: cluster.create(secret(empty)), method="DELETE", path=f"teamnamespaces/{empty}")
    kept = secret(approved, annotations=KEEP)
    proxy.hook(lambda _: cluster.create(kept), method="DELETE", path=f"teamnamespaces/{approved}")
    outcome = sync(repo, [], allow=[f"Namespace/{approved}"])
    for name in names:
        assert f"Secret/{name}/theirs" in outcome.orphaned[f"Namespace/{name}"]
        assert uid(cluster, "Namespace", name)


def test_an_approval_reaches_the_finalizer_in_another_syncs_daemon(repo, make_repo, cluster, eventually):
    name, other = cluster.unique("team"), anchored(make_repo())
    sync(anchored(repo), team(name))
    cluster.create(secret(name))
    other.commit()
    daemon = other.start("sync", "--lease-seconds", "3")
    eventually(lambda: "running the controllers" in daemon.output())
    sync(repo, [], allow=[f"Namespace/{name}"], code=None)
    eventually(lambda: not uid(cluster, "Namespace", name))


def test_of_many_teams_that_leave_together_only_the_one_with_data_keeps_its_namespace(repo, cluster):
    names = [cluster.unique("team") for _ in range(CONCURRENCY + 4)]
    sync(repo, *map(team, names))
    cluster.create(config_map(names[-1], "data"))
    for name in names:
        cluster.delete("TeamNamespace", name)
    sync(repo, config_map(cluster.namespace(), "other"), allow=[])
    left = {name: cluster.get("Namespace", name) for name in names}
    assert [name for name, obj in left.items() if obj and not is_terminating(obj)] == names[-1:]
