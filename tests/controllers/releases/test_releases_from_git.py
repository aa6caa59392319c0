"""Releases, Targets, bindings and Profiles in Git. Each commit gets one pass, which has to finish it."""

import pytest

from tests.controllers.releases.releasing import (
    BINDING_FINALIZER,
    PROFILE_FINALIZER,
    RELEASE_REF,
    SUSPENDED,
    Shop,
    finalizers,
    image,
    is_terminating,
    ready,
)
from tests.support import specs

KINDS = ("Profile", "ReleaseBinding", "Release", "Target", "Website", "Deployment", "Service")
HOLDERS = pytest.mark.parametrize("kind", ["ReleaseBinding", "Profile"])


@pytest.fixture
def shop(cluster, repo):
    return Shop(cluster, repo)


def holder(shop, kind, name, release, target="prod"):
    return shop.profile(name, release) if kind == "Profile" else shop.binding(name, release, target)


def actions(changes):
    return {name: change["action"] for name, change in changes.items()}


@HOLDERS
def test_a_promotion_and_its_revert_roll_the_site_in_place_and_one_commit_removes_it_all(shop, kind):
    releases = [shop.release("v1", replicas=1), shop.release("v2", replicas=1), shop.target("prod")]
    shop.sync(*releases, holder(shop, kind, "live", "v1"), options=["--wait"])
    uids = shop.uids()
    assert finalizers(shop.get(kind, "live")) == [
        PROFILE_FINALIZER if kind == "Profile" else BINDING_FINALIZER
    ]
    assert shop.get("Release", "v1")["status"]["holders"] == [f"{kind}/live"]
    assert [finalizers(each) for each in shop.all("Release").values()] == [[RELEASE_REF], []]
    (binding,) = shop.all("ReleaseBinding").values()
    assert (binding["status"]["website"], binding["status"]["readyReplicas"]) == (f"{shop.name}/site", 1)
    assert ready(binding)["message"] == "1/1 pods ready"

    shop.sync(*releases, holder(shop, kind, "live", "v2"))
    assert shop.running() == "v2"
    assert [finalizers(each) for each in shop.all("Release").values()] == [[], [RELEASE_REF]]

    shop.repo.git("revert", "--no-edit", "HEAD")
    shop.sync_head()
    assert (shop.running(), shop.uids(), shop.cleaned_up()) == ("v1", uids, [])
    assert [finalizers(each) for each in shop.all("Release").values()] == [[RELEASE_REF], []]

    shop.sync()
    assert not any(map(shop.all, KINDS))
    assert shop.cleaned_up() == ["site"]


@HOLDERS
def test_a_rename_does_not_interrupt_the_site_even_with_a_promotion(shop, kind):
    shop.sync(shop.release("v1"), shop.target("prod"), holder(shop, kind, "a", "v1"))
    uids = shop.uids()
    for name, release, target in [
        ("b", "v1", "prod"),
        ("b", "v1", "eu"),
        ("c", "v2", "eu"),
        ("d", "v3", "us"),
    ]:
        shop.sync(shop.release(release), shop.target(target), holder(shop, kind, name, release, target))
        assert (shop.running(), shop.uids()) == (release, uids)
        assert [list(shop.all(each)) for each in (kind, "Release", "Target")] == [[name], [release], [target]]
        ((name, binding),) = shop.all("ReleaseBinding").items()
        assert shop.named_by() == [name]
        assert ready(binding)["reason"] in ("DeploymentReady", "Progressing")
    assert shop.cleaned_up() == []


def test_a_renamed_binding_is_held_while_its_successor_is_mistyped(shop):
    releases = [shop.release("v1"), shop.release("v2"), shop.release("blog", "blog"), shop.target("prod")]
    shop.sync(*releases, shop.binding("old", "v1", "prod"))
    uids = shop.uids()
    for release, target in [("v1", "prdo"), ("2v", "prod"), ("v2", "prdo")]:
        changes = shop.sync(*releases, shop.binding("new", release, target), code=1)
        assert actions(changes) == {"ReleaseBinding/new": "failed", "ReleaseBinding/old": "held"}
        assert (shop.running(), shop.uids()) == ("v1", uids)

    # A typo in another site's binding stops nothing.
    changes = shop.sync(*releases, shop.binding("new", "blog", "prdo"), code=1)
    assert changes["Website/site"]["action"] == "pruned"


def test_a_profiles_renamed_target_is_held_while_its_successor_is_mistyped_or_refused(cluster, proxy, shop):
    rest = [shop.release("v1"), shop.profile("live", "v1")]
    shop.sync(*rest, shop.target("old"))
    uids = shop.uids()

    proxy.answer(403, write=True, path="/targets/new", times=None)
    assert shop.sync(*rest, shop.target("new"), code=1)["Target/old"]["action"] == "held"
    proxy.heal()
    assert shop.sync(*rest, shop.target("new", namespace="typo"), code=1)["Target/old"]["action"] == "held"
    shop.sync(*rest, shop.target("new", namespace=shop.name))
    assert (list(shop.all("Target")), shop.uids()) == (["new"], uids)


def test_a_release_that_leaves_git_is_held_without_a_delete_while_anything_refers_to_it(proxy, shop):
    shop.sync(shop.release("v1"), shop.target("prod"), shop.binding("live", "v1", "prod"))
    shop.create(shop.binding("by-hand", "v1", "prod"))
    shop.declare(shop.target("prod"), shop.binding("live", "v1", "prod"))
    refused = shop.repo.run("validate")
    assert refused.returncode == 1 and "Release `v1` is not declared" in refused.output

    shop.repo.settings(prune={"allow": [f"Release/{shop.name}/v1"]})
    held = shop.sync(shop.target("prod"), code=1)["Release/v1"]
    assert (held["action"], held["detail"]) == ("held", "it is in use by ReleaseBinding/by-hand")
    assert not [each for each in proxy.writes() if each.method == "DELETE" and "/releases/" in each.path]
    assert (shop.running(), shop.named_by(), shop.cleaned_up()) == ("v1", ["by-hand"], [])

    shop.delete("ReleaseBinding", "by-hand")
    shop.sync_head()
    assert not shop.all("Release") and not shop.all("Website")


def test_a_declared_website_moves_to_a_binding_and_back_with_the_same_uids(shop):
    declared = specs.website(shop.name, "site", image=image("v0"), replicas=0, readinessPath="/up")
    shop.sync(declared)
    uids = shop.uids()

    shop.sync(shop.release("v1"), shop.target("prod"), shop.binding("live", "v1", "prod"))
    site = shop.get("Website", "site")
    assert (shop.running(), shop.uids(), shop.named_by()) == ("v1", uids, ["live"])
    assert "readinessPath" not in site["spec"] and "gitops-ctl.dev/sync" not in site["metadata"]["labels"]

    shop.sync(declared)
    assert (shop.running(), shop.uids(), shop.named_by(), shop.cleaned_up()) == ("v0", uids, [], [])
    assert not shop.all("ReleaseBinding") and not shop.all("Release")


def test_a_promotion_that_changes_the_port_fails_until_it_may_replace_the_site(shop):
    releases = [shop.release("v1"), shop.release("v2", port=9090), shop.target("prod")]
    shop.sync(*releases, shop.binding("old", "v1", "prod"))
    uids = shop.uids()

    # Renamed too: the site passes to the new binding, although that cannot change it.
    failed = shop.sync(*releases, shop.binding("new", "v2", "prod"), code=1)["ReleaseBinding/new"]
    assert "port is immutable" in failed["detail"] and "gitops-ctl.dev/replace" in failed["detail"]
    assert (shop.running(), shop.uids(), shop.named_by()) == ("v1", uids, ["new"])

    changes = shop.sync(
        *releases, shop.binding("new", "v2", "prod", annotations={"gitops-ctl.dev/replace": "true"})
    )
    assert changes["Website/site"]["replaced"]
    assert (shop.running(), shop.get("Website", "site")["spec"]["port"]) == ("v2", 9090)


def test_a_site_follows_its_targets_suffix_and_namespace_and_stays_if_it_cannot(cluster, shop):
    other = specs.namespace(cluster.unique("other"), annotations={"gitops-ctl.dev/releases-from": shop.name})
    elsewhere = cluster.create(other)["metadata"]["name"]
    rest = [shop.release("v1"), shop.binding("live", "v1", "prod")]
    shop.sync(*rest, shop.target("prod"))

    shop.sync(*rest, shop.target("prod", nameSuffix="-eu"))
    assert (list(shop.all("Website")), list(shop.all("Deployment"))) == (["site-eu"], ["site-eu"])

    cluster.create(specs.website(elsewhere, "site", replicas=0))
    changes = shop.sync(*rest, shop.target("prod", namespace=elsewhere), code=1)
    assert "did not make it" in changes["ReleaseBinding/live"]["detail"]
    assert list(shop.all("Website")) == ["site-eu"]

    shop.sync(*rest, shop.target("prod", namespace=elsewhere, nameSuffix="-eu"))
    assert cluster.get("Deployment", elsewhere, "site-eu") and not shop.all("Website")
    assert shop.get("ReleaseBinding", "live")["status"]["website"] == f"{elsewhere}/site-eu"
    assert shop.cleaned_up() == ["site", "site-eu"]


def test_a_targets_spec_and_a_profiles_selector_can_be_emptied(shop):
    target = shop.target("prod", labels={"tier": "prod"}, nameSuffix="-eu")
    shop.sync(shop.release("v1"), target, shop.profile("live", "v1", {"tier": "prod"}))
    shop.sync(shop.release("v1"), shop.target("prod"), shop.profile("live", "v1"))
    assert list(shop.all("Website")) == ["site"]


def test_a_site_marked_not_to_be_pruned_is_left_behind_when_its_binding_moves_on_or_goes(shop):
    rest = [shop.release("v1"), shop.binding("live", "v1", "prod")]
    shop.sync(*rest, shop.target("prod"))
    shop.annotate("Website", "site", "gitops-ctl.dev/prune", "false")
    assert shop.sync(*rest, shop.target("prod", nameSuffix="-eu"))["Website/site"]["action"] == "orphaned"
    assert (shop.running(), shop.named_by(), shop.sync_head()) == ("v1", [], {})

    shop.annotate("Website", "site-eu", "gitops-ctl.dev/prune", "false")
    shop.sync()
    assert (shop.running("site-eu"), shop.all("ReleaseBinding"), shop.cleaned_up()) == ("v1", {}, [])


def test_many_bindings_share_one_website_that_is_written_once_a_change(proxy, shop):
    def website_writes():
        return [each for each in proxy.writes() if each.path.endswith("/websites/site")]

    releases = [shop.release("v1"), shop.release("v2"), *(shop.target(f"t{n}") for n in range(40))]
    shop.sync(*releases, shop.profile("all", "v1"), shop.binding("one", "v1", "t0"))
    uids = shop.uids()
    assert shop.named_by() == sorted(shop.all("ReleaseBinding")) and len(shop.named_by()) == 41

    shop.sync(*releases, shop.profile("all", "v2"), shop.binding("one", "v2", "t0"))
    shop.sync(*releases, shop.binding("one", "v2", "t0"))
    assert (shop.running(), shop.uids(), shop.named_by()) == ("v2", uids, ["one"])
    assert len(website_writes()) == 3


def test_a_site_passes_between_profiles_even_if_the_new_binding_is_late(proxy, shop):
    rest = [shop.release("v1"), shop.profile("blue", "v1", {"is": "blue"})]
    rest += [shop.profile("green", "v1", {"is": "green"})]
    shop.sync(*rest, shop.target("prod", labels={"is": "blue"}))
    uids = shop.uids()

    proxy.answer(503, write=True, path="/releasebindings/green-", times=None)
    shop.sync(*rest, shop.target("prod", labels={"is": "green"}), code=1)
    assert shop.uids() == uids
    proxy.heal()
    shop.sync_head()
    (name,) = shop.all("ReleaseBinding")
    assert name.startswith("green-prod-") and (shop.named_by(), shop.uids()) == ([name], uids)


@HOLDERS
def test_suspension_holds_back_changes_and_removal_until_it_is_lifted(shop, kind):
    rest = [shop.target("prod"), holder(shop, kind, "live", "v1")]
    shop.sync(shop.release("v1"), *rest)
    shop.annotate(kind, "live", SUSPENDED, "incident")

    changes = shop.sync(shop.release("v1", image=image("fixed")), *rest, code=1)
    assert [each for each in changes.values() if each["action"] == "held" and "incident" in each["detail"]]
    assert shop.running() == "v1"
    assert shop.sync(shop.target("prod"), code=1)[f"{kind}/live"]["action"] == "held"
    assert shop.running() == "v1"

    shop.annotate(kind, "live", SUSPENDED, None)
    shop.sync(shop.release("v1", image=image("fixed")), *rest)
    assert shop.running() == "fixed"

    shop.annotate("Website", "site", SUSPENDED, "debugging")
    held = shop.sync(shop.release("v1"), shop.target("prod"), code=1)[f"{kind}/live"]
    assert "debugging" in held["detail"] and not is_terminating(shop.get(kind, "live"))
    assert shop.running() == "fixed"


def test_a_failing_clean_up_hook_keeps_the_site_its_binding_and_its_release(shop):
    shop.sync(shop.release("v1"), shop.target("prod"), shop.profile("live", "v1"))
    shop.hook_fails.touch()
    changes = shop.sync(code=1)
    assert "DNS is down" in changes["Website/site"]["detail"]
    (binding,) = shop.all("ReleaseBinding").values()
    assert "DNS is down" in ready(binding)["message"]
    assert shop.running() == "v1" and not is_terminating(shop.get("Release", "v1"))

    shop.hook_fails.unlink()
    shop.sync_head()
    assert not any(map(shop.all, KINDS))


def test_diff_live_foretells_a_promotion_a_rename_and_a_removal_and_writes_nothing(proxy, shop):
    def plan(*documents, code=1):
        shop.declare(*documents)
        proxy.clear()
        result = shop.repo.run("diff", "--live", "-o", "json")
        assert (result.returncode, proxy.writes(leases=True)) == (code, []), result
        return {f"{each['kind']}/{each['name']}": each for each in result.json()["clusters"][0]["changes"]}

    for documents in [
        [shop.release("v1"), shop.target("prod"), shop.profile("live", "v1")],
        [shop.release("v2"), shop.target("prod"), shop.profile("live", "v2")],
        [shop.release("v3"), shop.target("eu"), shop.binding("renamed", "v3", "eu")],
        [],
    ]:
        planned = actions(plan(*documents))
        assert "Deployment/site" in planned and planned == actions(shop.sync(*documents))
        if shop.get("Target", "eu"):
            assert plan(*documents, code=0) == {}
            shop.declare(shop.release("v3", port=9090), *documents[1:])
            refused = shop.repo.run("diff", "--live")
            assert refused.returncode == 2 and "port is immutable" in refused.stdout, refused


def test_a_backup_tools_copies_make_no_site_and_can_be_deleted(shop, cluster):
    shop.sync(shop.release("v1"), shop.target("t"), shop.profile("p", "v1"))
    restored, kinds = cluster.namespace(), ("Release", "Target", "Profile")
    for [obj] in (shop.all(kind).values() for kind in kinds):
        kept = {name: obj["metadata"][name] for name in ("name", "labels", "annotations", "managedFields")}
        copy = cluster.create(
            {**obj, "metadata": {**kept, "namespace": restored, "finalizers": finalizers(obj)}}
        )
        cluster.patch(copy, {"metadata": {"managedFields": kept["managedFields"]}})
    shop.sync_head()
    assert cluster.list("ReleaseBinding", restored) == cluster.list("Website", restored) == []
    for kind in kinds:
        cluster.delete(*cluster.list(kind, restored))
    shop.sync_head()
    assert not any(cluster.list(kind, restored) for kind in kinds)
    assert shop.running() == "v1"
