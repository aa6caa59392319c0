"""Which fields count as changed, and how they read."""

import random
from copy import deepcopy

import pytest
from deepdiff import DeepDiff
from deepdiff.helper import notpresent

from gitops_ctl.diff.fields import Field, differences
from gitops_ctl.report.diff.lines import field_lines


def changed(before, after):
    return [(field.name, field.before, field.after) for field in differences(before, after)]


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


def test_list_items_are_matched_by_name():
    assert changed(env(A="1", B="2"), env(NEW="0", A="1", B="3")) == [
        ("env[B].value", "2", "3"),
        ("env[NEW]", None, {"name": "NEW", "value": "0"}),
    ]


def test_a_new_order_is_a_change():
    assert changed(env(A="1", B="2"), env(B="2", A="1")) == [("env[(order)]", ["A", "B"], ["B", "A"])]


def test_items_that_share_a_name_are_matched_by_place():
    def mounts(first):
        return {"mounts": [{"name": "data", "path": first}, {"name": "data", "path": "/b"}]}

    assert changed(mounts("/a"), mounts("/c")) == [("mounts[0].path", "/a", "/c")]


def nested(path, value):
    for step in reversed(path.split(".")):
        value = {step: value}
    return value


@pytest.mark.parametrize(
    ("path", "before", "after", "differs"),
    [
        ("spec.resources.requests.cpu", 0.5, "500m", False),
        ("spec.hard.memory", "1024Mi", "1Gi", False),
        ("spec.cpu", 2, "2000m", False),
        ("spec.resources.requests.cpu", "0.5", "501m", True),
        ("spec.resources.requests.cpu", "lots", {"a": 1}, True),
        ("data.cpu", "0.5", "500m", True),
        ("spec.version", "1.10", "1.1", True),
        ("spec.enabled", 1, True, True),
        ("spec.args", None, [], False),
        ("spec.emptyDir", None, {}, True),
        ("data.__private", "a", "b", True),
    ],
)
def test_values_are_equal_as_kubernetes_sees_them(path, before, after, differs):
    assert bool(changed(nested(path, before), nested(path, after))) is differs


def test_one_edit_anywhere_is_reported_as_that_edit():
    rng = random.Random(5)

    def grow(depth, path, leaves):
        if not depth or (path and rng.random() < 0.2):
            leaves.append(path)
            return rng.choice(["a", "1", 1, 0, True])
        if rng.random() < 0.5:
            return [grow(depth - 1, (*path, index), leaves) for index in range(rng.randint(1, 3))]
        return {key: grow(depth - 1, (*path, key), leaves) for key in rng.sample("wxyz", rng.randint(1, 3))}

    for _ in range(200):
        leaves = []
        before = grow(4, (), leaves)
        parent = after = deepcopy(before)
        assert not changed(before, after)
        path = rng.choice(leaves)
        for step in path[:-1]:
            parent = parent[step]
        old, parent[path[-1]] = parent[path[-1]], "edited"
        assert list(differences(before, after)) == [Field(path, old, "edited")]


def test_a_long_text_shows_only_the_lines_around_the_change():
    before = "".join(f"line {number}\n" for number in range(50_000))
    after = before.replace("line 700\n", "line seven hundred\n")
    assert list(field_lines([Field(("data", "a.conf"), before, after)])) == [
        '~ data["a.conf"]:',
        "|   line 698",
        "|   line 699",
        "-   line 700",
        "+   line seven hundred",
        "|   line 701",
        "|   line 702",
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [(1, "1"), ("", " "), ("a\n", "a"), ("a\nb", "a\r\nb"), (["a", "b"], "- a\n- b"), ({}, None)],
)
def test_values_that_look_alike_still_show_a_difference(before, after):
    lines = list(field_lines([Field(("x",), before, after)]))
    assert [line[1:] for line in lines if line[0] == "-"] != [line[1:] for line in lines if line[0] == "+"]


def test_the_changed_fields_are_those_that_deepdiff_finds():
    """On objects with no quantity, null or empty list, where Kubernetes has no idea of equal of its own."""
    rng = random.Random(17)

    def grow(depth):
        shape = rng.choice(["leaf", "mapping", "list", "named"]) if depth else "leaf"
        keys = sorted(rng.sample("uvwxyz", rng.randint(1, 4)))
        if shape == "mapping":
            return {key: grow(depth - 1) for key in keys}
        if shape == "named":
            return [{"name": key, "value": grow(depth - 1)} for key in keys]
        return [grow(depth - 1) for _ in keys] if shape == "list" else leaf()

    def leaf():
        return rng.choice(["a", "1", "", 1, 0, True, False])

    def edited(value, field=""):
        if field == "name":
            return value
        if rng.random() < 0.15:
            return leaf()
        if isinstance(value, dict):
            kept = {key: each for key, each in value.items() if "name" in value or rng.random() < 0.9}
            added = {"new": grow(1)} if rng.random() < 0.2 else {}
            return {key: edited(each, key) for key, each in kept.items()} | added
        if isinstance(value, list) and is_named(value):
            items = [each | {"value": edited(each["value"])} for each in value if rng.random() < 0.8]
            return [{"name": "new", "value": leaf()}, *items]
        return list(map(edited, value)) if isinstance(value, list) else value

    def is_named(items):
        return all(isinstance(each, dict) and "name" in each for each in items)

    def keyed(value):
        if isinstance(value, dict):
            return {key: keyed(each) for key, each in value.items()}
        if isinstance(value, list) and is_named(value):
            return {each["name"]: keyed(each) for each in value}
        return list(map(keyed, value)) if isinstance(value, list) else value

    compared = 0
    for _ in range(300):
        before = {"data": grow(3)}
        after = {"data": edited(before["data"])}
        reference = DeepDiff(
            keyed(before), keyed(after), view="tree", zip_ordered_iterables=True, threshold_to_diff_deeper=0
        )
        theirs = {
            tuple(each.path(output_format="list")): tuple(
                None if value is notpresent else value for value in (each.t1, each.t2)
            )
            for found in reference.values()
            for each in found
        }
        ours = {
            tuple(getattr(step, "name", step) for step in each.path): (keyed(each.before), keyed(each.after))
            for each in differences(before, after)
        }
        assert ours == theirs, (before, after)
        compared += len(ours)
    assert compared > 500
