"""A Profile's `rollout`, on a real server."""

from datetime import datetime

import pytest

from tests.controllers.releases.releasing import RELEASE_REF, Shop, finalizers, image, ready
from tests.support.waiting import eventually

RINGS = ("canary", "eu", "us")
STEPS = [{"matchLabels": {"ring": ring}} for ring in RINGS[:2]]
NOT_US = {"key": "ring", "operator": "NotIn", "values": ["us"]}
WAIT = ["--wait", "--timeout", "30"]


@pytest.fixture
def shop(cluster, repo):
    return Shop(cluster, repo)


def fleet(shop, release, name="all", **rollout):
    targets = [shop.target(ring, nameSuffix=f"-{ring}", labels={"ring": ring}) for ring in RINGS]
    return [*targets, shop.profile(name, release, rollout={"steps": STEPS, **rollout})]


def running(shop):
    return " ".join(shop.running(f"site-{ring}") for ring in RINGS)


def until_soaking(shop):
    eventually(lambda: "soaks until" in ready(shop.get("Profile", "all"))["message"])


def failing_migration(shop, name):
    return shop.release(name, migrate={"command": ["failing"], "retries": 0})


def test_from_git_a_bad_release_stops_at_the_canary_and_a_good_one_reaches_all(shop):
    v1, bad = shop.release("v1"), failing_migration(shop, "bad")
    shop.sync(v1, *fleet(shop, "v1", soak="1h"), options=WAIT)
    assert running(shop) == "v1 v1 v1"

    changes = shop.sync(bad, *fleet(shop, "bad"), code=1)
    assert "step 1 of 3, and has stalled on canary: the migration failed" in changes["Profile/all"]["detail"]
    assert changes["Release/v1"]["action"] == "held"
    assert RELEASE_REF in finalizers(shop.get("Release", "v1"))
    assert shop.get("Profile", "all")["status"]["targets"] == [
        {"name": "canary", "step": 1, "release": "bad", "state": "Stalled"},
        {"name": "eu", "step": 2, "release": "v1", "state": "Ready"},
        {"name": "us", "step": 3, "release": "v1", "state": "Ready"},
    ]

    # Neither does a new name for the Profile let it skip the steps.
    before = shop.uids("site-us")
    shop.sync(bad, *fleet(shop, "bad", name="renamed"), code=1, options=WAIT)
    assert (list(shop.all("Profile")), shop.uids("site-us"), shop.cleaned_up()) == (["renamed"], before, [])
    assert [shop.get("Website", f"site-{ring}")["spec"]["image"] for ring in RINGS[1:]] == [image("v1")] * 2

    shop.declare(shop.release("v2"), *fleet(shop, "v2", name="renamed"))
    assert shop.repo.run("diff", "--live").stdout.count("Deployment/") >= 3
    shop.repo.commit()
    shop.sync_head(options=WAIT)
    assert (running(shop), list(shop.all("Release")), list(shop.all("Profile"))) == (
        "v2 v2 v2",
        ["v2"],
        ["renamed"],
    )
    assert "rollout" not in shop.get("Profile", "renamed")["status"]


def test_by_hand_a_rollout_soaks_across_a_restart_and_goes_back_at_once(shop):
    daemon = shop.start_daemon()
    shop.create(shop.release("v1"), shop.release("v2"), *fleet(shop, "v1", soak="1h"))
    shop.until_reason("Profile", "all", "TargetsReady")

    shop.repoint("Profile", "all", "v2")
    until_soaking(shop)
    soaking = shop.get("Profile", "all")["status"]["rollout"]
    assert (running(shop), soaking["step"], soaking["steps"]) == ("v2 v1 v1", 1, 3)
    daemon.signal(15)
    daemon.wait()
    shop.patch("Profile", "all", {"spec": {"rollout": {"soak": "60m"}}})
    shop.restart_daemon()
    until_soaking(shop)
    assert shop.get("Profile", "all")["status"]["rollout"] == soaking

    shop.patch("Profile", "all", {"spec": {"rollout": {"steps": [{"matchExpressions": [NOT_US]}]}}})
    eventually(lambda: running(shop) == "v2 v2 v1")
    shop.patch("Profile", "all", {"spec": {"releaseRef": {"name": "v1"}, "rollout": {"steps": STEPS}}})
    shop.until_reason("Profile", "all", "TargetsReady")
    assert running(shop) == "v1 v1 v1"

    # An edit to the Release itself takes the steps too, and a soak ends with nothing else to wake it.
    shop.patch("Release", "v1", {"spec": {"template": {"image": image("edited")}}})
    until_soaking(shop)
    assert running(shop) == "edited v1 v1"
    shop.patch("Profile", "all", {"spec": {"rollout": {"soak": "1s"}}})
    shop.until_reason("Profile", "all", "TargetsReady")
    assert running(shop) == "edited edited edited"
    since = {
        each["spec"]["targetRef"]["name"]: each["status"]["readySince"]
        for each in shop.all("ReleaseBinding").values()
    }
    assert (datetime.fromisoformat(since["us"]) - datetime.fromisoformat(since["eu"])).total_seconds() >= 1


def test_a_release_that_the_canary_cannot_take_stalls_the_rollout(shop):
    shop.sync(shop.release("v1"), *fleet(shop, "v1"))
    changes = shop.sync(shop.release("v1"), shop.release("v2", port=80), *fleet(shop, "v2"), code=1)
    assert "has stalled on canary" in changes["Profile/all"]["detail"]
    assert running(shop) == "v1 v1 v1"


def test_a_site_that_moves_keeps_its_old_website_until_the_new_one_is_ready(shop):
    binding, release = shop.binding("b", "v1", "t"), shop.release("v1", replicas=1)
    shop.sync(release, shop.target("t"), binding)
    before = shop.uids()
    with shop.cluster.pods_paused():
        shop.sync(
            release,
            shop.target("t", nameSuffix="-new"),
            binding,
            code=1,
            options=["--wait", "--timeout", "0.1"],
        )
        assert shop.uids() == before
        assert "stays until" in ready(shop.get("ReleaseBinding", "b"))["message"]
    shop.sync_head(options=WAIT)
    assert list(shop.all("Website")) == ["site-new"]


def test_a_profile_that_is_renamed_while_an_edited_release_has_stalled_keeps_every_site(shop):
    shop.sync(shop.release("v1"), *fleet(shop, "v1"))
    before, edited = shop.uids("site-us"), failing_migration(shop, "v1")
    edited["spec"]["template"]["image"] = image("bad")
    for name in ("all", "renamed"):
        shop.sync(edited, *fleet(shop, "v1", name=name), code=1, options=WAIT)
        assert (list(shop.all("Profile")), shop.uids("site-us"), running(shop)) == (
            [name],
            before,
            "v1 v1 v1",
        )
    shop.sync(shop.release("v1", image=image("good")), *fleet(shop, "v1", name="renamed"), options=WAIT)
    assert (shop.uids("site-us"), running(shop)) == (before, "good good good")


def test_targets_that_share_a_website_move_in_the_later_of_their_steps(shop):
    twin = shop.target("twin", nameSuffix="-us", labels={"ring": "canary"})
    shop.sync(shop.release("v1"), twin, *fleet(shop, "v1"))
    assert "twin shares its Website with a Target of a later step" in shop.repo.run("validate").output
    shop.sync(shop.release("v2"), twin, *fleet(shop, "v2"), options=WAIT)
    assert running(shop) == "v2 v2 v2"
