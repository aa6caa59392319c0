"""Volumes are held, and so is all that the garbage collector would delete one for."""

from tests.support.pruning import KEEP, anchored, claim, deletes, owned_by, secret, sync, uid
from tests.support.specs import binding, config_map, document, namespace, release, target


def test_volumes_are_held_until_each_form_of_approval_names_them(repo, cluster, proxy):
    name = cluster.namespace()
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    volume = document("v1", "PersistentVolume", None, name, spec=spec)
    sync(anchored(repo), volume, (claim(name, each) for each in ("exact", "tmp-1", "other")))
    held = sync(repo, [], code=1)
    assert len(held.held) == 4
    assert held.approvals == {each: each for each in held.held}
    assert deletes(proxy) == []

    allow = [
        f"PersistentVolume/{name}",
        f"PersistentVolumeClaim/{name}/exact",
        "PersistentVolumeClaim/*/tmp-*",
    ]
    assert list(sync(repo, allow=allow, code=1).held) == [f"PersistentVolumeClaim/{name}/other"]
    assert list(sync(repo, allow=[f"Namespace/{name}"]).pruned) == [f"PersistentVolumeClaim/{name}/other"]
    assert uid(cluster, "Namespace", name)


def test_whatever_owns_a_volume_is_held_however_far_up(repo, cluster):
    name = cluster.namespace()
    role = document("rbac.authorization.k8s.io/v1", "ClusterRole", None, name)
    stay = [release(name, "v1"), target(name, "here")]
    owners = [config_map(name, "far"), config_map(name, "of-kept"), role, binding(name, "b", "v1", "here")]
    sync(repo, stay, owners, config_map(name, "innocent"))
    between = cluster.create(owned_by(secret(name), cluster.get(owners[0])))
    cluster.create(owned_by(claim(name, "far"), between))
    cluster.create(owned_by(claim(name, "kept", annotations=KEEP), cluster.get(owners[1])))
    cluster.create(owned_by(namespace(f"{name}-tenant"), cluster.get(role)))
    cluster.create(owned_by(claim(name, "site"), cluster.get("Deployment", name, "site")))

    outcome = sync(repo, stay, allow=[f"ConfigMap/{name}/of-kept"], code=1)
    claims = f"PersistentVolumeClaim/{name}"
    assert outcome.held == {
        f"ConfigMap/{name}/far": f"it owns {claims}/far",
        f"ConfigMap/{name}/of-kept": f"{claims}/kept would go with it, and it must not be pruned",
        f"ClusterRole/{name}": f"it owns Namespace/{name}-tenant",
        f"ReleaseBinding/{name}/b": f"it owns {claims}/site",
    }
    assert list(outcome.pruned) == [f"ConfigMap/{name}/innocent"]


def test_an_approval_cannot_lie_in_wait(repo, cluster):
    name = cluster.namespace()
    early = sync(anchored(repo), claim(name), claim(name, "old"), allow=["PersistentVolumeClaim/*/*"], code=1)
    assert "still declared" in early.report["diagnostics"][0]["message"]
    assert list(sync(repo, claim(name), code=1).held) == [f"PersistentVolumeClaim/{name}/old"]
