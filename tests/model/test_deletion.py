import random

import pytest

from gitops_ctl.model.deletion import Approvals, approval_for, approves, is_namespace
from gitops_ctl.model.identity import Key

NAMESPACE = Key("", "Namespace", "", "shop")
TEAM = Key("platform.platform.example.com", "TeamNamespace", "", "shop")
CLAIM = Key("", "PersistentVolumeClaim", "shop", "cache")
VOLUME = Key("", "PersistentVolume", "", "shop")
LOOKALIKE = Key("other.example.com", "Namespace", "", "shop")


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("Namespace/shop", {NAMESPACE, TEAM, CLAIM}),
        ("TeamNamespace/sh*", {NAMESPACE, TEAM, CLAIM}),
        ("Namespace/sho", set()),
        ("namespace/shop", set()),
        ("PersistentVolumeClaim/shop/cache", {CLAIM}),
        ("PersistentVolumeClaim/*/*", {CLAIM}),
        ("PersistentVolumeClaim/other/cache", set()),
        ("PersistentVolumeClaim/shop", set()),
        ("PersistentVolume/shop", {VOLUME}),
        ("*/shop/*", {CLAIM}),
        ("*/*/*", {CLAIM}),
        ("*/*", {NAMESPACE, TEAM, CLAIM, VOLUME}),
        ("Namespace/sho?", set()),
        ("Namespace/[s]hop", set()),
        ("shop", set()),
        ("Namespace/shop/a/b", set()),
    ],
)
def test_an_entry_covers_what_it_names_and_a_namespaces_contents(entry, covered):
    assert {key for key in (NAMESPACE, TEAM, CLAIM, VOLUME) if approves(entry, key)} == covered


@pytest.mark.parametrize("key", [NAMESPACE, TEAM, CLAIM, VOLUME, Key("rbac", "ClusterRole", "", "a[0]?")])
def test_the_suggested_entry_approves_its_object(key):
    assert approves(approval_for(key), key)


def test_another_groups_kind_called_namespace_is_not_a_namespace():
    assert is_namespace(NAMESPACE) and not is_namespace(LOOKALIKE)


def test_the_index_finds_exactly_the_entries_that_approve():
    chance = random.Random(1)

    def word(letters):
        return "".join(chance.choices(letters, k=chance.randint(1, 4)))

    keys = [base._replace(name=word("ab")) for base in (NAMESPACE, TEAM, VOLUME) * 10]
    keys += [CLAIM._replace(namespace=word("ab"), name=word("ab")) for _ in range(60)]
    kinds = ["*", "Namespace", "PersistentVolume*", "PersistentVolumeClaim"]
    entries = [
        "/".join([chance.choice(kinds), *(word("ab*") for _ in range(chance.randint(1, 2)))])
        for _ in range(200)
    ]
    entries, approvals = list(dict.fromkeys(entries)), Approvals(entries)
    for key in keys:
        assert approvals.covering(key) == [entry for entry in entries if approves(entry, key)]
    covered = {entry: [key for key in keys if approves(entry, key)] for entry in entries}
    assert approvals.covered(keys) == {entry: found for entry, found in covered.items() if found}
