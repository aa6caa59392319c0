"""How much is too much at once, and what a stored status says about that."""

from collections import Counter

import pytest

from gitops_ctl.model.deletion import HoldCode
from gitops_ctl.model.identity import Key
from gitops_ctl.prune.baseline import Baseline
from gitops_ctl.prune.mass import mass_deletions


def maps(**counts):
    return {Key("", "ConfigMap", app, f"m{n}"): app for app, count in counts.items() for n in range(count)}


def namespaces(*apps):
    return {Key("", "Namespace", "", f"n{n}"): app for n, app in enumerate(apps)}


@pytest.mark.parametrize(
    ("leaving", "staying", "held"),
    [
        ({}, {}, ""),
        (maps(a=1), {}, "a"),
        (maps(a=20, b=1), {}, "ab"),
        (maps(a=1), {"a": 1}, ""),
        (maps(a=1), {"b": 1}, ""),
        (maps(a=11), {"a": 33}, ""),
        (maps(a=11), {"a": 32, "b": 1000}, "a"),
        (maps(a=50, b=1), {"b": 2}, "a"),
        (maps(a=50, b=50, c=1), {"c": 2}, "abc"),
        (maps(a=12, b=12, c=1), {"c": 1000}, "ab"),
        (maps(a=4, b=4, c=4), {"d": 20}, "abc"),
        (namespaces(*"aaa"), {"a": 100}, ""),
        (namespaces(*"aaaab"), {"a": 100}, "a"),
        (namespaces(*"abcd"), {"a": 100}, "abcd"),
    ],
)
def test_too_much_is_measured_in_each_app_and_across_the_repo(leaving, staying, held):
    assert mass_deletions(leaving, Counter(staying), set()).keys() == set(held)


def test_an_earlier_hold_lasts_in_its_own_app_only():
    assert mass_deletions(maps(a=2, b=30, c=1), Counter(c=2), {"a", "b"}).keys() == {"a", "b"}


def test_a_hold_that_was_stored_without_a_code_gets_one():
    held = [
        {"object": "A/mass", "reason": "this would delete 4 namespaces at once; it holds Secret/a/b"},
        {"object": "A/volume", "reason": "it holds data"},
        {"object": "A/coded", "reason": "it is suspended: this would delete it", "code": "Suspended"},
        {"object": "A/newer", "reason": "", "code": "NotInventedYet"},
    ]
    assert Baseline.stored_in({"held": held}).holds == {
        "A/mass": HoldCode.MASS_DELETION,
        "A/volume": HoldCode.UNKNOWN,
        "A/coded": HoldCode.SUSPENDED,
        "A/newer": HoldCode.UNKNOWN,
    }


@pytest.mark.parametrize(
    "status", [{"inventory": {"a": {"objects": 2}}}, {"counts": {"declared": 2, "held": 0}}]
)
def test_new_objects_do_not_count_as_staying(status):
    baseline = Baseline.stored_in(status)
    assert not baseline.staying(present=Counter(a=1), removed=Counter(a=2))
    assert baseline.staying(present=Counter(a=1), removed=Counter(a=1)) == {"a": 1}
