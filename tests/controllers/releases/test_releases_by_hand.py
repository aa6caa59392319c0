"""Releases, Targets, bindings and Profiles made with kubectl, beside a daemon."""

import pytest

from tests.controllers.releases.releasing import (
    BINDING_FINALIZER,
    FOREIGN,
    PROFILE_FINALIZER,
    RELEASE_REF,
    SUSPENDED,
    Shop,
    finalizers,
    is_terminating,
    ready,
)
from tests.support import specs
from tests.support.waiting import eventually

INVITATION = "gitops-ctl.dev/releases-from"


@pytest.fixture
def shop(cluster, repo):
    shop = Shop(cluster, repo)
    shop.start_daemon()
    return shop


def held_by_another(document):
    return {**document, "metadata": {**document["metadata"], "finalizers": [FOREIGN]}}


def test_finalizers_come_in_any_order_of_creation_and_leave_other_controllers_alone(tools, cluster, shop):
    for document in (shop.binding("one", "v1", "prod"), shop.profile("all", "v1", {"no": "match"})):
        cluster.kubectl("apply", "-f", "-", input=held_by_another(document))
    assert "/v1 does not exist" in shop.until_reason("ReleaseBinding", "one", "ReleaseNotFound")
    shop.until_reason("Profile", "all", "ReleaseNotFound")
    assert finalizers(shop.get("ReleaseBinding", "one")) == [FOREIGN, BINDING_FINALIZER]
    assert finalizers(shop.get("Profile", "all")) == [FOREIGN, PROFILE_FINALIZER]

    shop.create(held_by_another(shop.release("v1")))
    shop.until_reason("ReleaseBinding", "one", "TargetNotFound")
    assert finalizers(shop.get("Release", "v1")) == [FOREIGN, RELEASE_REF]
    shop.create(shop.target("prod"))
    shop.until_reason("ReleaseBinding", "one", "DeploymentReady")

    everything = [("ReleaseBinding", "one"), ("Profile", "all"), ("Release", "v1")]
    for kind, name in everything:
        shop.delete(kind, name)
    eventually(lambda: all(finalizers(shop.get(*each)) == [FOREIGN] for each in everything))
    assert not shop.all("Website")


@pytest.mark.parametrize("last", ["Profile/all", "ReleaseBinding/one"])
def test_a_deleted_release_keeps_serving_until_its_last_holder_goes(shop, last):
    holders = ["Profile/all", "ReleaseBinding/one", "ReleaseBinding/two"]
    shop.create(shop.release("v1"), shop.target("prod"), shop.profile("all", "v1"))
    shop.create(shop.binding("one", "v1", "prod"), shop.binding("two", "v1", "prod"))
    uids = eventually(lambda: len(shop.named_by()) == 3 and shop.uids())

    shop.delete("Release", "v1")
    eventually(lambda: ready(shop.get("Release", "v1"))["message"] == f"in use by {', '.join(holders)}")
    status = shop.repo.run("status")
    assert status.returncode == 1 and "Profile/all" in status.stdout, status
    shop.patch("Website", "site", {"spec": {"replicas": 3}})
    eventually(lambda: shop.get("Website", "site")["spec"]["replicas"] == 0)

    for each in sorted(set(holders) - {last}):
        shop.delete(*each.split("/"))
        shop.until_gone(*each.split("/"))
    eventually(lambda: shop.get("Release", "v1")["status"]["holders"] == [last])
    assert is_terminating(shop.get("Release", "v1")) and shop.uids() == uids

    shop.delete(*last.split("/"))
    shop.until_gone("Release", "v1")
    assert not shop.all("Deployment") and shop.cleaned_up() == ["site"]


def test_a_profile_keeps_one_binding_for_each_matching_target(shop):
    def until_bound(*targets):
        def is_bound():
            bindings, status = shop.all("ReleaseBinding"), shop.get("Profile", "all")["status"]
            assert sorted(each["spec"]["targetRef"]["name"] for each in bindings.values()) == [*targets]
            assert status["matchedTargets"] == status["readyTargets"] == len(targets)
            return list(shop.all("Website")) == [f"site-{name}" for name in targets]

        eventually(is_bound)

    shop.create(shop.release("v1"), shop.profile("all", "v1", {"tier": "prod"}))
    for name, tier in [("a", "prod"), ("b", "prod"), ("c", "test")]:
        shop.create(shop.target(name, labels={"tier": tier}, nameSuffix=f"-{name}"))
    until_bound("a", "b")
    uids = shop.uids("site-a")

    shop.patch("Target", "b", {"metadata": {"labels": {"tier": None}}})
    until_bound("a")
    exists = {"matchLabels": None, "matchExpressions": [{"key": "tier", "operator": "Exists"}]}
    shop.patch("Profile", "all", {"spec": {"targetSelector": exists}})
    until_bound("a", "c")
    shop.delete("Target", "c")
    until_bound("a")
    assert shop.uids("site-a") == uids

    ((name, binding),) = shop.all("ReleaseBinding").items()
    shop.repoint("ReleaseBinding", name, "other")
    eventually(lambda: shop.get("ReleaseBinding", name)["spec"] == binding["spec"])
    shop.delete("ReleaseBinding", name)
    eventually(lambda: shop.get("ReleaseBinding", name)["metadata"]["uid"] != binding["metadata"]["uid"])
    until_bound("a")


def test_a_deleted_profile_frees_its_release_only_once_its_bindings_are_gone_from_the_api(shop):
    shop.create(shop.release("v1"), shop.target("a"), shop.target("b"), shop.profile("all", "v1"))
    shop.until_reason("Profile", "all", "TargetsReady")
    held = min(shop.all("ReleaseBinding"))
    shop.patch("ReleaseBinding", held, [{"op": "add", "path": "/metadata/finalizers/-", "value": FOREIGN}])

    shop.delete("Release", "v1")
    shop.delete("Profile", "all")
    eventually(lambda: list(map(finalizers, shop.all("ReleaseBinding").values())) == [[FOREIGN]])
    assert held in shop.until_reason("Profile", "all", "Terminating")
    shop.until_synced(shop.push())
    assert finalizers(shop.get("Release", "v1")) == [RELEASE_REF] and not shop.all("Website")

    shop.patch("ReleaseBinding", held, {"metadata": {"finalizers": None}})
    shop.until_gone("Profile", "all")
    assert shop.get("Release", "v1") is None


def test_a_target_needs_an_invitation_and_its_withdrawal_only_freezes_the_site(cluster, shop):
    def invite(guests):
        cluster.patch("Namespace", other, {"metadata": {"annotations": {INVITATION: guests}}})

    def version():
        return cluster.get("Website", other, "site")["spec"]["image"].rpartition(":")[2]

    other = cluster.create(
        specs.namespace(cluster.unique("other"), annotations={INVITATION: f"{shop.name}x"})
    )
    other = other["metadata"]["name"]
    shop.create(shop.release("v1"), shop.release("v2"), shop.target("there", namespace=other))
    shop.create(shop.binding("live", "v1", "there"))
    shop.until_reason("ReleaseBinding", "live", "NotInvited")
    assert "releasesFrom" in shop.until_reason("Target", "there", "NotInvited")
    assert cluster.list("Website", other) == []

    invite(f"someone, {shop.name}")
    shop.until_reason("ReleaseBinding", "live", "DeploymentReady")
    invite(None)
    shop.until_reason("ReleaseBinding", "live", "NotInvited")
    shop.repoint("ReleaseBinding", "live", "v2")
    shop.until_reason("ReleaseBinding", "live", "NotInvited")
    assert version() == "v1"
    invite(shop.name)
    eventually(lambda: version() == "v2")

    shop.delete("Target", "there")
    shop.until_reason("ReleaseBinding", "live", "TargetNotFound")
    assert not is_terminating(cluster.get("Website", other, "site"))
    shop.delete("ReleaseBinding", "live")
    shop.until_gone("ReleaseBinding", "live")
    assert cluster.list("Website", other) == []


def test_the_incumbent_stays_until_all_its_bindings_agree_or_are_gone(shop):
    shop.create(shop.release("v1"), shop.release("v2"), shop.target("prod"), shop.binding("m", "v1", "prod"))
    uids = eventually(shop.uids)
    shop.create(shop.binding("a", "v2", "prod"))
    assert shop.until_reason("ReleaseBinding", "a", "Conflict").endswith("/m")
    assert (shop.running(), shop.named_by()) == ("v1", ["m"])

    shop.create(shop.binding("z", "v1", "prod"))
    eventually(lambda: shop.named_by() == ["m", "z"])
    shop.repoint("ReleaseBinding", "m", "v2")
    assert shop.until_reason("ReleaseBinding", "m", "Conflict").endswith("/z")
    assert shop.running() == "v1"

    shop.delete("ReleaseBinding", "z")
    for name in "am":
        shop.until_reason("ReleaseBinding", name, "DeploymentReady")
    assert (shop.running(), shop.named_by(), shop.uids()) == ("v2", ["a", "m"], uids)


def test_a_suspended_binding_keeps_its_site_when_it_is_repointed_and_the_others_leave(shop):
    shop.create(shop.release("v1"), shop.release("blog", "blog"), shop.target("prod"))
    shop.create(shop.binding("a", "v1", "prod"), shop.binding("b", "v1", "prod"))
    uids = eventually(lambda: shop.named_by() == ["a", "b"] and shop.uids())
    shop.annotate("ReleaseBinding", "a", SUSPENDED, "incident")
    shop.repoint("ReleaseBinding", "a", "blog")
    shop.until_reason("ReleaseBinding", "a", "Suspended")
    shop.delete("ReleaseBinding", "b")
    shop.until_gone("ReleaseBinding", "b")
    assert (list(shop.all("Website")), shop.uids()) == (["site"], uids)

    shop.annotate("ReleaseBinding", "a", SUSPENDED, None)
    eventually(lambda: list(shop.all("Website")) == ["blog"])


def test_deleting_a_profile_without_its_dependents_leaves_the_site(shop):
    shop.create(shop.release("v1"), shop.target("prod"), shop.profile("all", "v1"))
    uids = eventually(shop.uids)
    shop.delete("Profile", "all", propagation="Orphan")
    (name,) = shop.all("ReleaseBinding")
    eventually(lambda: PROFILE_FINALIZER not in finalizers(shop.get("Profile", "all") or {"metadata": {}}))
    eventually(lambda: shop.get("Release", "v1")["status"]["holders"] == [f"ReleaseBinding/{name}"])
    shop.until_reason("ReleaseBinding", name, "DeploymentReady")
    assert shop.uids() == uids


def test_a_stale_cache_does_not_free_a_release(proxy, shop):
    def go_blind_and_bind(_request):
        proxy.pause_watches()
        shop.create(shop.binding("unseen", "v1", "prod"))

    shop.create(shop.release("v1"), shop.target("prod"), shop.binding("last", "v1", "prod"))
    shop.until_reason("ReleaseBinding", "last", "DeploymentReady")
    shop.delete("Release", "v1")
    proxy.hook(go_blind_and_bind, method="DELETE", path="/websites/site")
    shop.delete("ReleaseBinding", "last")
    shop.until_gone("ReleaseBinding", "last")
    eventually(lambda: "something new" in ready(shop.get("Release", "v1"))["message"])
    assert finalizers(shop.get("Release", "v1")) == [RELEASE_REF]

    proxy.resume_watches()
    shop.until_reason("ReleaseBinding", "unseen", "DeploymentReady")


def test_a_release_that_is_bound_and_deleted_just_as_it_is_being_freed_stays(proxy, shop):
    def bind_and_delete(_request):
        shop.create(shop.binding("late", "v1", "prod"))
        shop.delete("Release", "v1")

    shop.create(shop.release("v1"), shop.target("prod"), shop.binding("last", "v1", "prod"))
    shop.until_reason("ReleaseBinding", "last", "DeploymentReady")
    proxy.hook(bind_and_delete, method="PATCH", path=r"/releases/v1\?")
    shop.delete("ReleaseBinding", "last")
    shop.until_reason("ReleaseBinding", "late", "DeploymentReady")
    assert is_terminating(shop.get("Release", "v1"))


def test_the_daemon_follows_a_rename_with_a_promotion_and_then_a_removal(shop):
    shop.until_synced(shop.push(shop.release("v1"), shop.target("old"), shop.profile("old", "v1")))
    uids = shop.uids()
    shop.until_synced(shop.push(shop.release("v2"), shop.target("new"), shop.profile("new", "v2")))
    shop.until_gone("Release", "v1")
    shop.until_reason("Profile", "new", "TargetsReady")
    assert (shop.running(), shop.uids(), shop.cleaned_up()) == ("v2", uids, [])

    shop.hook_fails.touch()
    shop.push()
    assert "DNS is down" in shop.until_reason("Website", "site", "CleanupFailed")
    shop.hook_fails.unlink()
    shop.until_gone("Release", "v2")
    assert not shop.all("Profile") and not shop.all("Deployment")


def test_a_namespace_full_of_releases_can_be_deleted(cluster, shop):
    home = cluster.namespace("doomed")
    for document in (specs.release(home, "v1"), specs.target(home, "prod"), specs.profile(home, "all", "v1")):
        cluster.create(document)
    eventually(lambda: cluster.get("Deployment", home, "site"))
    shop.hook_fails.touch()
    cluster.delete("Namespace", home)
    eventually(lambda: not any(cluster.list(kind, home) for kind in ("Release", "Profile", "Website")), 60)
