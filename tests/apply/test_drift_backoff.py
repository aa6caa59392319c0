"""Backing off from a rival, on a clock of our own."""

from contextlib import suppress
from itertools import pairwise

import pytest

from gitops_ctl.apply.drift_backoff import DriftBackoff
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import Failure

KEY = Key("", "ConfigMap", "shop", "settings")


def admitted(fights, rival, times, key=KEY):
    repairs = []
    for now in times:
        with suppress(Failure):
            fights.admit_repair(key, rival, now)
            repairs.append(now)
    return repairs


@pytest.mark.parametrize(("rival", "at_once"), [("an-operator", 5), ("kubectl-edit", 60), (None, 60)])
def test_pauses_double_up_to_five_minutes(rival, at_once):
    repairs = admitted(DriftBackoff(), rival, [0] * 100 + list(range(1000)))
    assert repairs.count(0) == at_once
    assert [b - a for a, b in pairwise(repairs) if b] == [5, 10, 20, 40, 80, 160, 300, 300]


def test_occasional_edits_are_no_fight():
    assert admitted(DriftBackoff(), "an-operator", range(0, 3000, 13)) == list(range(0, 3000, 13))


def test_a_fight_is_about_one_object_and_ends_with_a_quiet_minute():
    fights = DriftBackoff()
    admitted(fights, "an-operator", [0] * 5)
    with pytest.raises(Failure, match="'an-operator' keeps changing ConfigMap/shop/settings") as raised:
        fights.admit_repair(KEY, "an-operator", 1)
    assert raised.value.after == 4
    assert admitted(fights, "an-operator", [1], KEY._replace(name="other")) == [1]
    assert admitted(fights, "an-operator", [70] * 9) == [70] * 5
