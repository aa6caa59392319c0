import random

import pytest

from gitops_ctl.api.kinds import BINDING, PROFILE, RELEASE, WEBSITE
from gitops_ctl.apply.ownership import CHILDREN, sync_manager
from gitops_ctl.model import well_known
from gitops_ctl.model.builtin import DEPLOYMENT
from gitops_ctl.model.identity import Key
from gitops_ctl.status.tree import ObjectTree
from tests.support import specs


class Objects(dict):
    """What the tree uses of a cache, over a plain dict."""

    namespace = ""

    def __init__(self):
        self.listeners = []
        self.add_indexer = self.listeners.append

    def of(self, kind):
        return {key: obj for key, obj in self.items() if key.group_kind == kind}

    def set(self, key, obj):
        old = self.pop(key, None)
        if obj:
            self[key] = obj
        for listener in self.listeners:
            listener(key, old, obj)


def random_object(rng):
    """Of few names, with any owner: the wrong kind, one that is gone, or one that makes a loop."""

    def plain():
        name, other = rng.choice("ab"), rng.choice("ab")
        deployment = specs.document(
            "apps/v1", "Deployment", "shop", name, spec={"replicas": rng.choice([0, 1])}
        )
        makers = [specs.profile("shop", name, other), specs.binding("shop", name, other, "eu")]
        return rng.choice([*makers, specs.release("shop", name), specs.website("shop", name), deployment])

    obj, owner = plain(), plain()
    meta = obj["metadata"]
    meta["uid"] = str(Key.of(obj))
    meta["managedFields"] = [
        {"manager": rng.choice([CHILDREN, CHILDREN, sync_manager("s")]), "operation": "Apply"}
    ]
    if rng.random() < 0.7:
        reference = {
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": owner["metadata"]["name"],
        }
        meta["ownerReferences"] = [{**reference, "uid": str(Key.of(owner)), "controller": True}]
    elif obj["kind"] == "Website":
        meta["annotations"] = {well_known.BINDINGS: "shop/a,shop/b"}
    if rng.random() < 0.2:
        meta["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    obj["status"] = {"conditions": [{"type": "Ready", "status": rng.choice(["True", "False"])}]}
    return obj


def tree_of(objects):
    tree = ObjectTree(objects)
    for kind in (PROFILE, BINDING, RELEASE, WEBSITE, DEPLOYMENT):
        tree.include(kind)
    return tree


@pytest.mark.parametrize("seed", range(10))
def test_a_tree_that_follows_changes_equals_one_built_from_scratch(seed):
    rng, objects = random.Random(seed), Objects()
    following = tree_of(objects)
    for _ in range(150):
        for _ in range(rng.randint(1, 3)):
            obj = random_object(rng)
            objects.set(Key.of(obj), obj if rng.random() < 0.75 else None)
        fresh = tree_of(objects)
        objects.listeners.pop()
        assert list(map(following.node, following.roots())) == list(map(fresh.node, fresh.roots()))
