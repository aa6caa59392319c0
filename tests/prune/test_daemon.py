"""Holds in a daemon, whose cache and commits move while it prunes."""

import threading

from tests.support.pruning import anchored, deletes, secret, uid, widget
from tests.support.specs import config_map, namespace


def test_a_revert_that_arrives_during_a_pass_stops_its_deletions(repo, cluster, proxy, eventually):
    name = cluster.unique("plain")
    specs = [namespace(name), config_map(name, "a")]
    repo.write("specs/all.yaml", specs)

    def synced(commit):
        return eventually(lambda: cluster.get("GitSync", repo.name)["status"]["revision"] == commit)

    first = anchored(repo).commit()
    repo.start("sync", "--interval", "0.1")
    synced(first)
    reverted = threading.Event()
    guard = proxy.hook(lambda _: reverted.wait(30), path=f"{name}/secrets")
    repo.write("specs/all.yaml", [])
    repo.commit()
    eventually(lambda: guard.hits)
    repo.write("specs/all.yaml", specs, config_map(name, "b"))
    revert = repo.commit()
    eventually(lambda: uid(cluster, "ConfigMap", name, "b"))
    reverted.set()
    synced(revert)
    assert deletes(proxy) == []


def test_a_document_in_doubt_protects_its_scope_while_it_is_being_tried_again(
    repo, cluster, proxy, eventually
):
    name = cluster.namespace()
    repo.write("specs/all.yaml", secret(name))
    anchored(repo).commit()
    repo.start("sync", "--interval", "0.1")
    eventually(lambda: uid(cluster, secret(name)))

    def status():
        return cluster.get("GitSync", repo.name)["status"]

    repo.write("specs/all.yaml", widget("nowhere.example.com", name, "a"))
    repo.commit()
    eventually(lambda: status()["held"])
    retried = threading.Event()
    discovery = proxy.hook(lambda _: retried.wait(30), path="^/apis$")
    eventually(lambda: discovery.hits)
    commit = repo.commit()
    try:
        eventually(lambda: status()["attemptedRevision"] == commit)
    finally:
        retried.set()
    assert deletes(proxy) == []
