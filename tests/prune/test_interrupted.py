"""A sync that dies between a deletion and its report weakens no hold of the next one."""

import pytest

from tests.support.pruning import anchored, deployment, sync, uid
from tests.support.specs import config_map


@pytest.fixture
def killed(repo, proxy, eventually):
    def run(*objects, until):
        """Syncs a commit, and kills the pass at its first report once `until` holds."""
        repo.write("specs/all.yaml", *objects)
        repo.commit()
        rule = proxy.blackhole(path="gitsyncs/.*/status", write=True, when=lambda _: until())
        process = repo.start("sync", "--once", "--lease-seconds", "2")
        eventually(lambda: rule.hits)
        process.kill()
        process.wait()
        proxy.heal()

    return run


def unpullable(workload):
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = "registry.example.com/unpullable:1"
    return workload


def test_the_next_commit_is_measured_against_what_is_left(repo, cluster, killed):
    name = cluster.namespace()
    maps = [config_map(name, f"m{index}") for index in range(44)]
    new = [config_map(name, f"new{index}") for index in range(11)]
    sync(repo, maps)
    killed(maps[:33], until=lambda: not any(map(cluster.get, maps[33:])))
    # A second death, after the new objects are made, does not let those count as staying.
    killed(maps[:22], new, until=lambda: all(map(cluster.get, new)))
    assert set(sync(repo, code=1).held.values()) == {"this would delete 11 of 33 declared objects"}


def test_a_workload_that_the_next_commit_renames_still_waits_for_its_successor(repo, cluster, killed):
    name = cluster.namespace()
    gone, old, new = deployment(name, "gone"), deployment(name, "old"), unpullable(deployment(name, "new"))
    sync(anchored(repo), gone, old, flags=["--wait"])
    killed(old, until=lambda: not uid(cluster, gone))
    assert "may replace it" in sync(repo, new, code=1).held[f"Deployment/{name}/old"]


def test_a_renamed_workload_still_waits_once_another_of_its_commit_has_gone(repo, cluster, killed):
    name = cluster.namespace()
    old, new = deployment(name, "old"), unpullable(deployment(name, "new"))
    gone = unpullable(deployment(name, "gone"))  # it has stalled with no pod, so it waits for nothing
    gone["spec"]["progressDeadlineSeconds"] = 1
    sync(anchored(repo), gone, old, flags=["--wait"], code=1)
    killed(new, until=lambda: not uid(cluster, gone))
    assert "may replace it" in sync(repo, code=1).held[f"Deployment/{name}/old"]
