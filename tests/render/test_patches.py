import copy
import random

import pytest

from gitops_ctl.api.patch import Operation
from gitops_ctl.model.diagnostics import Problem, SpecError
from gitops_ctl.render import website
from gitops_ctl.render.patches import patched
from tests.api.cases import FULL_SITE, site

OBJECT = {"data": {"password": "hunter2"}, "list": [1, 2]}


def refusal(*operations, judge=None):
    with pytest.raises(SpecError) as raised:
        patched(OBJECT, operations, ("patch",), judge)
    return raised.value.problem


def test_neither_the_object_nor_the_operations_are_changed():
    operations = [
        {"op": "add", "path": "/new", "value": {}},
        {"op": "move", "from": "/list", "path": "/new/a"},
    ]
    before = copy.deepcopy((OBJECT, operations))
    assert patched(OBJECT, operations, ()) == {"data": OBJECT["data"], "new": {"a": [1, 2]}}
    assert (OBJECT, operations) == before


def test_typed_operations_work_too():
    assert patched({"a": 1}, [Operation(op="copy", from_="/a", path="/b")], ()) == {"a": 1, "b": 1}


def test_a_value_shared_through_a_yaml_anchor_changes_in_one_place_only():
    shared = {"a": 1}
    result = patched({"x": shared, "y": shared}, [{"op": "remove", "path": "/x/a"}], ())
    assert result == {"x": {}, "y": {"a": 1}}


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        ({"op": "replace", "path": "/data/pasword", "value": 1}, "did you mean `password`?"),
        ({"op": "replace", "path": "/other", "value": 1}, "`add` creates it"),
        ({"op": "add", "path": "/other/a", "value": 1}, "there is no /other `add` it first"),
        ({"op": "remove", "path": "/list/2"}, "that list has 2"),
        ({"op": "add", "path": "/list/9", "value": 1}, "cannot add at `/list/9`"),
        ({"op": "copy", "from": "/data/password/0", "path": "/a"}, "there is no /data/password/0"),
        ({"op": "move", "from": "/data", "path": "/data/a"}, "cannot move"),
        ({"op": "test", "path": "/data/password", "value": "hunter3"}, "test of /data/password failed"),
        ({"op": "test", "path": "/list/0", "value": True}, "test of /list/0 failed"),
        ({"op": "replace", "path": "", "value": []}, "must leave a mapping"),
        ({"op": "add", "path": "/a"}, "does not apply"),
    ],
)
def test_a_failure_names_its_operation_and_shows_no_value(operation, words):
    problem = refusal({"op": "add", "path": "/fine", "value": 1}, operation)
    assert problem.path[:2] == ("patch", 1)
    assert words in f"{problem.message} {problem.hint}"
    assert "hunter" not in str(problem)


def test_repeated_copies_cannot_blow_up_in_size():
    doubling = [{"op": "copy", "from": "/list", "path": "/list/-"}] * 100
    assert "more than 1 MiB" in refusal(*doubling).message


def test_repeated_copies_cannot_blow_up_in_depth():
    doubling = [{"op": "copy", "from": "/data", "path": "/data" + "/a" * 2**step} for step in range(9)]
    assert "more than 100 deep" in refusal(*doubling).message


def test_a_judge_blames_the_operation_whose_fault_lasts():
    operations = [{"op": "add", "path": "/a", "value": value} for value in ("bad", "good", "bad", "bad")]
    problem = refusal(*operations, judge=lambda obj: Problem((), "no") if obj["a"] == "bad" else None)
    assert problem == Problem(("patch", 2), "no")


def pointers(value, at=""):
    yield at
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from pointers(value[key], f"{at}/{str(key).replace('/', '~1')}")


def test_any_patch_renders_or_raises_a_spec_error():
    rng, outcomes = random.Random(5), set()
    known = list(pointers(website.children(site(**FULL_SITE), {})[0]))
    tails = [
        "",
        "",
        "",
        "/-",
        "/0",
        "/01",
        "/volumes",
        "/strategy",
        "/annotations",
        "/initContainers",
        "/secret",
    ]
    values = [None, 1, -1, "a", True, [], {}, [None], [{}], {"name": "a"}, [{"name": "a"}], {"a": None}]
    for _ in range(3000):
        operations = [
            {
                "op": rng.choice(["add", "add", "remove", "replace", "move", "copy"]),
                "path": rng.choice(known) + rng.choice(tails),
                "from": rng.choice(known),
                "value": rng.choice(values),
            }
            for _ in range(rng.randint(1, 2))
        ]
        body = site(**{**FULL_SITE, "patches": {"deployment": operations}})
        try:
            website.children(body, dict.fromkeys(website.reads(body), "content"))
            outcomes.add("rendered")
        except SpecError as error:
            outcomes.add(error.problem.path[:3])
    assert outcomes == {"rendered", ("spec", "patches", "deployment")}
