"""A backup tool restores objects into another namespace with their managedFields. The copies are not ours."""

import shlex

from tests.support.pruning import anchored, deletes, sync, uid
from tests.support.specs import config_map, website


def restore(cluster, original, namespace):
    """As Velero does: a create without the server's fields or owners, then a patch of managedFields."""
    meta = original["metadata"]
    kept = {name: meta[name] for name in ("name", "labels", "annotations", "finalizers") if name in meta}
    body = {name: value for name, value in original.items() if name != "status"}
    copy = cluster.create(body | {"metadata": kept | {"namespace": namespace}}, manager="velero-server")
    return cluster.patch(
        copy, {"metadata": {"managedFields": meta["managedFields"]}}, manager="velero-server"
    )


def test_a_copy_is_not_pruned_reconciled_or_cleaned_up(repo, cluster, proxy, tmp_path):
    name, other, ran = cluster.namespace(), cluster.namespace(), tmp_path / "ran"
    hook = ["--cleanup-hook", f"touch {shlex.quote(str(ran))}"]
    objects = [website(name, "site", replicas=0), config_map(name, "a", key="value")]
    sync(anchored(repo), objects, flags=hook)
    originals = [*map(cluster.get, objects), cluster.get("Deployment", name, "site")]
    site, *copies = (restore(cluster, each, other) for each in originals)

    proxy.clear()
    assert sync(repo, flags=hook).report["changes"] == []
    assert [seen.path for seen in proxy.writes() if f"/{other}/" in seen.path] == []

    cluster.delete(site)
    sync(repo, flags=hook)
    assert cluster.get(site) is None and not ran.exists()
    assert all(uid(cluster, each) for each in copies) and deletes(proxy) == []
