"""Too much at once is held, whatever commits follow."""

from tests.support.pruning import KEEP, anchored, claim, deletes, sync, uid
from tests.support.specs import config_map, document, team


def test_an_emptied_folder_deletes_nothing_and_later_commits_do_not_clear_the_hold(repo, cluster, proxy):
    name = cluster.namespace()
    a, b, c = (config_map(name, each) for each in "abc")
    sync(repo, a, b, c, document("v1", "ConfigMap", name, "kept", annotations=KEEP))
    assert set(sync(repo, [], code=1).held.values()) == {"this would delete everything the sync owns"}
    for later in ("kind: [", config_map(name, "new")):
        assert len(sync(repo, later, code=1).held) == 3
    assert deletes(proxy) == []
    assert list(sync(repo, a, b, config_map(name, "new")).pruned) == [f"ConfigMap/{name}/c"]


def test_over_ten_objects_are_held_only_if_they_are_over_a_quarter(repo, cluster):
    name = cluster.namespace()
    maps = [config_map(name, f"m{index}") for index in range(44)]
    sync(repo, maps)
    assert len(sync(repo, maps[:33]).pruned) == 11
    assert set(sync(repo, maps[:22], code=1).held.values()) == {"this would delete 11 of 33 declared objects"}
    assert len(sync(repo, maps[:23]).pruned) == 10


def test_approving_one_of_many_namespaces_lets_only_that_one_go(repo, cluster):
    names = [cluster.unique("team") for _ in range(4)]
    sync(anchored(repo), map(team, names), config_map(names[1], "a"))
    cluster.create(claim(names[3]))
    held = sync(repo, [], code=1)
    assert held.held[f"TeamNamespace/{names[3]}"] == (
        f"this would delete 4 namespaces at once; it holds PersistentVolumeClaim/{names[3]}/data"
    )
    assert held.approvals[f"ConfigMap/{names[1]}/a"] == f"Namespace/{names[1]}"

    sync(repo, allow=[f"Namespace/{names[0]}"], code=1)
    assert len(sync(repo, code=1).held) == 4
    assert [bool(uid(cluster, "Namespace", name)) for name in names] == [False, True, True, True]
    sync(repo, allow=["Namespace/team-*"])
    assert not any(uid(cluster, "Namespace", name) for name in names)


def test_a_refused_commit_does_not_clear_a_mass_hold(repo, cluster):
    name = cluster.namespace()
    sync(repo, config_map(name, "a"), config_map(name, "b"))
    assert len(sync(repo, [], code=1).held) == 2
    repo.settings(requireRendered=True)
    sync(repo, config_map(name, "new"), code=1)
    repo.run("render")
    assert len(sync(repo, code=1).held) == 2
