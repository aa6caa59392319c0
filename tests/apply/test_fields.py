"""The reasoning about field sets, held against the real server on seeded random objects."""

import random

import pytest

from gitops_ctl.apply import fields, ownership
from tests.support import plain
from tests.support.cluster import ApiFailure
from tests.support.specs import document

TEXT = {"type": "string"}
MAP = {"type": "object", "additionalProperties": TEXT}
STRUCT = {"type": "object", "properties": {"a": TEXT, "b": TEXT, "c": TEXT}}
ITEM = {"type": "object", "required": ["name"], "properties": {"name": TEXT, "a": TEXT, "struct": STRUCT}}
LIST = {"type": "array", "items": TEXT}
SCHEMA = {
    "text": TEXT,
    "map": MAP,
    "struct": STRUCT,
    "atomicMap": {**MAP, "x-kubernetes-map-type": "atomic"},
    "atomicList": LIST,
    "set": {**LIST, "x-kubernetes-list-type": "set"},
    "keyed": {
        "type": "array",
        "items": ITEM,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    },
}


def some(rng, names, least=1):
    return sorted(rng.sample(list(names), rng.randint(least, len(names))))


def value_for(rng, schema):
    if schema is TEXT:
        return rng.choice("xy")
    if schema is ITEM:
        return {name: value_for(rng, ITEM["properties"][name]) for name in some(rng, ["a", "struct"], 0)}
    if schema["type"] == "object":
        return {name: rng.choice("xy") for name in some(rng, "abc")}
    return [
        name if schema["items"] is TEXT else {"name": name, **value_for(rng, ITEM)}
        for name in some(rng, "abc")
    ]


def random_spec(rng):
    return {name: value_for(rng, SCHEMA[name]) for name in some(rng, SCHEMA)}


def includes(live, desired, name=""):
    """The oracle: whether everything that was applied is still there."""
    if name.startswith("atomic") or isinstance(desired, str):
        return live == desired
    if isinstance(desired, dict):
        return isinstance(live, dict) and all(
            includes(live.get(key), each, key) for key, each in desired.items()
        )
    return all(any(includes(found, item) for found in live or ()) for item in desired)


def unordered(spec):
    """Where the server puts another manager's list items is not promised."""
    return {
        name: sorted(each, key=str_key) if name in ("set", "keyed") else each for name, each in spec.items()
    }


def str_key(item):
    return item if isinstance(item, str) else item["name"]


@pytest.fixture(scope="module")
def widget(session_cluster):
    ns = session_cluster.namespace()
    group = f"{ns}.example.com"
    session_cluster.create(plain.definition(group, "Widget", spec={"type": "object", "properties": SCHEMA}))
    return lambda name, spec: document(f"{group}/v1", "Widget", ns, name, spec=spec)


def sets_of(live):
    return ownership.applied_by(live, "us"), ownership.held_by_others(live, "us")


def disturbed(cluster, rng, obj):
    """After another manager's update, which may remove fields, or its apply."""
    change = random_spec(rng)
    change = {name: change[name] for name in some(rng, change)[:2]}
    if rng.random() < 0.5:
        return cluster.apply({**obj, "spec": change}, "them")
    if rng.random() < 0.3:
        change[rng.choice(list(SCHEMA))] = None
    return cluster.patch(obj, {"spec": change}, manager="them")


def test_drift_is_seen_exactly_when_an_applied_value_is_gone(session_cluster, widget):
    verdicts = []
    for seed in range(150):
        rng = random.Random(seed)
        obj = widget(f"drift-{seed}", random_spec(rng))
        session_cluster.apply(obj, "us")
        live = disturbed(session_cluster, rng, obj)
        verdicts.append(fields.drifted({"spec": obj["spec"]}, live, *sets_of(live)))
        assert verdicts[-1] == (not includes(live["spec"], obj["spec"])), seed
        live = session_cluster.apply(obj, "us")
        assert not fields.drifted({"spec": obj["spec"]}, live, *sets_of(live)), seed
    assert 30 < sum(verdicts) < 120


@pytest.mark.parametrize("taking_over", [False, True])
def test_merged_foretells_what_an_apply_leaves(session_cluster, widget, taking_over):
    for seed in range(120):
        rng = random.Random(seed)
        obj = widget(f"merge-{seed}-{taking_over:d}", random_spec(rng))
        session_cluster.create(obj, "helm") if taking_over else session_cluster.apply(obj, "us")
        live = disturbed(session_cluster, rng, obj)
        if taking_over and (moved := ownership.reassigned(live, "us", ownership.is_predecessor)):
            live = session_cluster.patch(obj, {"metadata": {"managedFields": moved}})
        obj = {**obj, "spec": random_spec(rng)}
        obj["spec"] |= {name: {} for name in ("map", "struct") if rng.random() < 0.1}
        hollows = fields.hollows(obj, live, *sets_of(live))
        try:
            real = session_cluster.apply(obj, "us", dry_run=True)
        except ApiFailure as failure:
            assert hollows and '"null"' in failure.message, seed
        else:
            assert not hollows, seed
            assert unordered(fields.merged(obj, live, *sets_of(live))["spec"]) == unordered(real["spec"]), (
                seed
            )


def test_merged_drops_the_defaults_of_what_goes_and_keeps_anothers_item_in_place(session_cluster):
    ns = session_cluster.namespace()
    env = [{"name": name, "value": "1"} for name in "ABC"]
    probed = {"env": env[::2], "livenessProbe": {"httpGet": {"port": 1}}}
    obj = session_cluster.apply(plain.deployment(ns, "web", probed, replicas=0), "us")
    add = {"op": "add", "path": "/spec/template/spec/containers/0/env/1", "value": env[1]}
    live = session_cluster.patch(obj, [add], manager="them")
    wanted = plain.deployment(ns, "web", {"env": env[::2]}, replicas=0)
    foretold = fields.merged(wanted, live, *sets_of(live))
    assert foretold["spec"] == session_cluster.apply(wanted, "us")["spec"]
    assert plain.container_of(foretold)["env"] == env


def leaves(tree, path=()):
    return {leaf for name, below in tree.items() for leaf in leaves(below, (*path, name))} or {path} - {()}


def test_split_loses_no_field_and_union_puts_them_back():
    for seed in range(300):
        rng = random.Random(seed)
        whole = fields.union(fields.at(*rng.choices("abc", k=3)) for _ in range(8))
        spared = fields.at(*rng.choices("abc", k=rng.randint(1, 3)))
        (prefix,) = leaves(spared)
        outside, inside = fields.split(whole, spared)
        assert leaves(inside) == {leaf for leaf in leaves(whole) if leaf[: len(prefix)] == prefix}
        assert leaves(outside) == leaves(whole) - leaves(inside)
        assert fields.union([outside, inside]) == whole
