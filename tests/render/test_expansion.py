import gc
import random
import weakref

import pytest

from gitops_ctl.model import well_known
from gitops_ctl.model.identity import Key
from gitops_ctl.render.expansion import Expander, child_keys, expected_children
from tests.support.specs import (
    binding,
    config_map,
    document,
    namespace,
    profile,
    release,
    target,
    team,
    website,
)

BROKEN = {"deployment": [{"op": "remove", "path": "/spec/nothing"}]}
IMAGE = {"image": "site:1"}


def keyed(documents):
    return {Key.of(each): each for each in documents}


def expand(*documents):
    return Expander().expand(keyed(documents), {})


def summary(expansion):
    """Each fault's document, field, whether it blocks a sync, and the other document."""
    return sorted(
        (
            each.key.name,
            ".".join(map(str, each.problem.path)),
            each.blocks_sync,
            each.other and each.other.name,
        )
        for each in expansion.faults
    )


def test_every_level_is_traced_to_the_declared_documents_and_plain_manifests_pass_through():
    secret = document("v1", "Secret", "a", "keys")
    declared = [release("a", "v1"), target("a", "t"), profile("a", "p", "v1"), binding("a", "b", "v1", "t")]
    expansion = expand(*declared, secret)
    assert {key.kind: [each.name for each in sources] for key, sources in expansion.produced.items()} == {
        "ReleaseBinding": ["p"],
        "Website": ["p", "b"],
        "Deployment": ["p", "b"],
        "Service": ["p", "b"],
    }
    assert sorted(key.kind for key in expansion.objects) == ["Deployment", "Secret", "Service"]
    assert expansion.objects[Key.of(secret)] is secret
    assert [str(key) for key in expansion.sites] == ["Website/a/site"]
    assert expansion.faults == []


def test_a_specs_children_are_among_those_that_its_name_allows():
    larger = [team("a", access=[{"user": "u", "role": "view"}]), website("a", "w", expose={"host": "a.b"})]
    for spec in (team("a"), website("a", "w"), website("a", "w", worker=True), release("a", "v1"), *larger):
        assert expected_children(spec) == list(expand(spec).produced)
        assert set(expected_children(spec)) <= set(child_keys(Key.of(spec)))


@pytest.mark.parametrize(
    "documents",
    [
        [team("a"), namespace("a")],
        [website("a", "w"), document("v1", "Service", "a", "w")],
        [website("a", "site"), binding("a", "b", "v1", "t"), release("a", "v1"), target("a", "t")],
    ],
)
def test_two_documents_that_make_one_object_are_both_blocked(documents):
    first, second = map(Key.of, documents[:2])
    found = {(each.key, each.other, each.blocks_sync) for each in expand(*documents).faults}
    assert found == {(first, second, True), (second, first, True)}


def test_a_broken_patch_blocks_its_site_which_still_claims_its_children():
    expansion = expand(website("a", "bad", patches=BROKEN), website("a", "good"))
    assert summary(expansion) == [("bad", "spec.patches.deployment.0.path", True, None)]
    assert {key.name for key in expansion.objects} == {"good"}
    assert {key.name for key in expansion.produced} == {"good", "bad"}


@pytest.mark.parametrize("holders", [[], [profile("a", "p", "v1")]])
def test_a_releases_broken_patch_is_its_own_fault_bound_or_not(holders):
    broken = release("a", "v1", template={**IMAGE, "patches": BROKEN})
    expansion = expand(broken, target("a", "t"), target("a", "u", nameSuffix="-u"), *holders)
    assert summary(expansion) == [("v1", "spec.template.patches.deployment.0.path", True, None)]


@pytest.mark.parametrize(
    ("path", "value", "field"), [("/replicas", 99, "spec.patch.0"), ("/patches", BROKEN, "spec.patch")]
)
def test_a_targets_broken_patch_names_the_release(path, value, field):
    place = target("a", "t", patch=[{"op": "add", "path": path, "value": value}])
    assert summary(expand(release("a", "v1"), place, profile("a", "p", "v1"))) == [("t", field, True, "v1")]


def test_dangling_references_suggest_a_name_and_do_not_block_a_sync():
    expansion = expand(
        release("a", "shop-v1"),
        target("a", "prod"),
        binding("a", "b", "shop-v2", "prd"),
        target("b", "t"),
        profile("b", "p", "shop-v1"),
    )
    assert summary(expansion) == [
        ("b", "spec.releaseRef.name", False, None),
        ("b", "spec.targetRef.name", False, None),
        ("p", "spec.releaseRef.name", False, None),
    ]
    hints = {each.problem.hint for each in expansion.faults}
    assert hints == {"did you mean `shop-v1`?", "did you mean `prod`?", "declare it, or remove this Profile"}


def test_an_uninvited_target_makes_nothing_and_cannot_block_the_site_it_aims_at():
    guest = [release("a", "v1"), target("a", "t", namespace="b"), binding("a", "x", "v1", "t")]
    expansion = expand(*guest, team("b"), website("b", "site"))
    assert summary(expansion) == [("t", "spec.namespace", False, None)]
    assert expansion.objects == expand(team("b"), website("b", "site")).objects
    for host in (team("b", releasesFrom=["a"]), namespace("b", annotations={well_known.RELEASES_FROM: "a"})):
        invited = expand(*guest, host)
        assert (invited.faults, [str(key) for key in invited.sites]) == ([], ["Website/b/site"])


def test_bindings_that_disagree_name_each_other():
    versions = [release("a", "v1"), release("a", "v2", image="site:2"), target("a", "t")]
    assert summary(expand(*versions, binding("a", "x", "v1", "t"), binding("a", "y", "v2", "t"))) == [
        ("x", "spec.releaseRef.name", False, "y"),
        ("y", "spec.releaseRef.name", False, "x"),
    ]


def test_a_profile_whose_targets_disagree_is_told_to_separate_them():
    larger = target("a", "u", patch=[{"op": "add", "path": "/replicas", "value": 2}])
    [fault] = expand(release("a", "v1"), target("a", "t"), larger, profile("a", "p", "v1")).faults
    assert (fault.key.name, "nameSuffix" in fault.problem.hint) == ("p", True)


def test_sites_that_share_a_selector_get_a_warning():
    adopted = release("a", "v1", template={**IMAGE, "selector": {"app": "old"}})
    places = [target("a", "t"), target("a", "u", nameSuffix="-u")]
    elsewhere = website("b", "w", selector={"app": "old"})
    [fault] = expand(adopted, *places, elsewhere, profile("a", "p", "v1")).faults
    assert (fault.key.name, fault.severity) == ("p", "warning")
    assert "Website/a/site-u and Website/a/site have the same selector" in fault.problem.message


def test_sites_that_are_exposed_at_one_address_get_a_warning():
    public = release("a", "v1", template={**IMAGE, "expose": {"host": "shop.example.com"}})
    fleet = [public, target("a", "t"), profile("a", "p", "v1")]
    [fault] = expand(*fleet, target("a", "u", nameSuffix="-u")).faults
    assert (fault.severity, "both exposed at shop.example.com" in fault.problem.message) == ("warning", True)
    assert (
        expand(*fleet, target("a", "u", nameSuffix="-u", overrides={"expose": {"path": "/u"}})).faults == []
    )


def test_a_profile_or_a_step_that_matches_no_target_gets_a_warning():
    fleet = [release("a", "v1"), target("a", "t", labels={"tier": "prod"})]
    [fault] = expand(*fleet, profile("a", "p", "v1", {"tier": "prd"})).faults
    assert (fault.severity, fault.problem.path) == ("warning", ("spec", "targetSelector"))
    assert "tier=prod" in fault.problem.hint
    steps = [{"matchLabels": {"ring": "canary"}}, {"matchLabels": {"tier": "prod"}}]
    [fault] = expand(*fleet, profile("a", "p", "v1", rollout={"steps": steps})).faults
    assert (fault.severity, fault.problem.path) == ("warning", ("spec", "rollout", "steps", 0))


@pytest.mark.parametrize(
    ("fields", "at"),
    [({"replicas": 3, "autoscale": {"max": 5}}, "replicas"), ({"highlyAvailable": True}, "highlyAvailable")],
)
def test_a_field_that_has_no_effect_gets_a_warning(fields, at):
    [fault] = expand(website("a", "w", **fields)).faults
    assert (fault.severity, fault.problem.path) == ("warning", ("spec", at))


def test_only_what_changed_is_rendered_again():
    reader = website("a", "reader", envFrom=[{"configMapRef": {"name": "settings"}}])
    fleet = [target("a", f"t{index}", nameSuffix=f"-{index}") for index in range(3)]
    documents = keyed(
        [team("a"), reader, website("a", "w"), release("a", "v1"), profile("a", "p", "v1"), *fleet]
    )
    expander, settings = Expander(), Key.of(config_map("a", "settings"))
    last = expander.expand(documents, {})

    def rendered_again(*changed, contents):
        nonlocal last
        documents.update(keyed(changed))
        before, last = last, expander.expand(documents, contents)
        return {key.name for key, each in last.objects.items() if before.objects.get(key) is not each}

    assert rendered_again(contents={}) == set()
    assert rendered_again(website("a", "w", replicas=2), contents={}) == {"w"}
    assert rendered_again(target("a", "t1", nameSuffix="-one"), contents={}) == {"site-one"}
    assert rendered_again(contents={settings: "1"}) == {"reader"}
    assert rendered_again(contents={settings: "1"}) == set()


def test_a_document_that_left_is_not_kept_in_memory():
    class Watched(dict):
        pass

    documents = [team("a"), website("a", "w"), release("a", "v1"), target("a", "t"), profile("a", "p", "v1")]
    documents = [Watched(each) for each in documents]
    watchers, expander = [weakref.ref(each) for each in documents], Expander()
    expander.expand(keyed(documents), {})
    del documents
    expander.expand({}, {})
    gc.collect()
    assert [each() for each in watchers] == [None] * 5


def test_over_any_history_the_result_is_that_of_a_fresh_expansion_in_any_order():
    rng = random.Random(6)
    pick = rng.choice
    reads = [{"configMapRef": {"name": "settings"}}]
    makers = [
        lambda: team(pick("ab"), cpu=pick(["100m", "4"]), releasesFrom=pick([[], ["a"]])),
        lambda: website(pick("ab"), pick(["w", "site"]), envFrom=reads, patches=pick([{}, {}, BROKEN])),
        lambda: release("a", pick(["v1", "v2"]), template={"image": pick(["a:1", "a:2"]), "envFrom": reads}),
        lambda: target(
            "a", pick("tu"), namespace=pick("ab"), nameSuffix=pick(["", "-x"]), labels={"l": pick("01")}
        ),
        lambda: binding("a", pick("xy"), pick(["v1", "v2"]), pick("tu")),
        lambda: profile("a", pick("pq"), pick(["v1", "v2"]), {"l": pick("01")}),
    ]
    expander, documents = Expander(), {}
    for _ in range(500):
        if documents and rng.random() < 0.25:
            del documents[pick(list(documents))]
        else:
            documents |= keyed([pick(makers)()])
        contents = {Key.of(config_map(pick("ab"), "settings")): pick("01")}
        kept = expander.expand(documents, contents)
        fresh = Expander().expand(dict(rng.sample(list(documents.items()), len(documents))), contents)
        assert (kept.objects, kept.produced, kept.sites) == (fresh.objects, fresh.produced, fresh.sites)
        assert set(kept.faults) == set(fresh.faults)
