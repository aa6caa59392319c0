"""A namespace goes only when nothing of anyone's would go with it."""

from tests.support.pruning import KEEP, anchored, api_down, claim, deletes, secret, sync, uid
from tests.support.specs import binding, config_map, namespace, release, target, team, website


def test_one_pass_removes_a_whole_team_with_its_running_sites(repo, cluster):
    name = cluster.unique("team")
    bound = [release(name, "v1"), target(name, "here"), binding(name, "b", "v1", "here")]
    sync(anchored(repo), team(name), website(name, "shop"), config_map(name, "a"), bound, flags=["--wait"])
    outcome = sync(repo, [])
    assert {f"Namespace/{name}", f"Website/{name}/site", f"Release/{name}/v1"} <= set(outcome.pruned)
    assert cluster.get("TeamNamespace", name) is None
    assert not uid(cluster, "Namespace", name)


def test_a_team_with_someones_secret_is_held_whole_until_reverted_or_approved(repo, cluster, proxy):
    name = cluster.unique("team")
    specs = [team(name), website(name, "shop"), config_map(name, "a")]
    sync(anchored(repo), specs)
    cluster.create(secret(name))
    before = [uid(cluster, each) for each in specs]

    held = sync(repo, [], code=1)
    assert held.held[f"TeamNamespace/{name}"] == f"it holds Secret/{name}/theirs"
    assert list(held.approvals.values()) == [f"Namespace/{name}"] * 3
    assert f"to approve, add Namespace/{name} to prune.allow" in repo.run("sync", "--once").stdout
    status = cluster.get("GitSync", repo.name)["status"]
    assert {each["object"]: each["approval"] for each in status["held"]} == held.approvals
    assert status["revision"] == repo.git("rev-parse", "HEAD")
    (plan,) = repo.run("diff", "--live", "-o", "json").json()["clusters"]
    assert {each["subject"]: each["approval"] for each in plan["findings"]} == held.approvals

    assert sync(repo, specs).report["changes"] == []
    assert [uid(cluster, each) for each in specs] == before
    assert deletes(proxy) == []

    repo.write("specs/all.yaml", [])
    repo.settings(prune={"allow": [f"Namespace/{name}"]})
    (plan,) = repo.run("diff", "--live", "-o", "json").json()["clusters"]
    pruned = sync(repo).pruned
    assert {(each["action"], each["kind"]) for each in plan["changes"]} == {
        ("pruned", each.split("/")[0]) for each in pruned
    }
    assert not uid(cluster, "Namespace", name)


def test_no_approval_deletes_a_namespace_over_what_has_to_stay(repo, cluster):
    kept, declared, paused = names = [cluster.unique("plain") for _ in range(3)]
    sync(anchored(repo), map(namespace, names), config_map(declared, "a"), config_map(paused, "a"))
    cluster.create(secret(kept, annotations=KEEP))
    assert repo.run("suspend", f"ConfigMap/{paused}/a", "--reason", "an incident").returncode == 0
    outcome = sync(repo, config_map(declared, "a"), allow=[f"Namespace/{name}" for name in names], code=1)
    for name, why in zip(names, ("must not be pruned", "still declared", "waits for ConfigMap"), strict=True):
        assert why in outcome.held[f"Namespace/{name}"]
        assert uid(cluster, "Namespace", name)
    assert outcome.approvals == {}


def test_a_claim_holds_its_namespace_unless_it_is_pruned_with_an_approval_of_its_own(repo, cluster):
    ours, theirs = names = [cluster.unique("team") for _ in range(2)]
    sync(anchored(repo), map(team, names), claim(ours))
    cluster.create(claim(theirs))
    assert len(sync(repo, [], code=1).held) == 3
    outcome = sync(repo, allow=["PersistentVolumeClaim/*/data"], code=1)
    assert outcome.held == {f"TeamNamespace/{theirs}": f"it holds PersistentVolumeClaim/{theirs}/data"}
    assert not uid(cluster, "Namespace", ours)


def test_a_namespace_whose_contents_cannot_be_listed_is_held(repo, cluster, proxy):
    name = cluster.unique("plain")
    sync(anchored(repo), namespace(name))
    with api_down(cluster, "down.example.com"):
        held = sync(repo, [], code=1).held
    assert held == {f"Namespace/{name}": "its contents cannot be listed: the API down.example.com is down"}

    proxy.answer(403, path="/secrets", message="no secrets for you", times=None)
    assert "cannot be listed: no secrets for you" in sync(repo, code=1).held[f"Namespace/{name}"]
    cluster.create(
        {**config_map(name, "kept"), "metadata": {"namespace": name, "name": "kept", "annotations": KEEP}}
    )
    assert "must not be pruned" in sync(repo, allow=[f"Namespace/{name}"], code=1).held[f"Namespace/{name}"]
    cluster.delete("ConfigMap", name, "kept")
    assert list(sync(repo).pruned) == [f"Namespace/{name}"]
