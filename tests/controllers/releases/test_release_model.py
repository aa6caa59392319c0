"""Random interleavings of create, repoint, delete and restart: what must hold throughout, and at rest."""

import random
import signal
from contextlib import suppress

import pytest

from tests.controllers.releases.releasing import RELEASE_REF, Shop, finalizers, image, is_terminating, ready
from tests.support.cluster import ApiFailure
from tests.support.waiting import eventually

RELEASES = {"r0": "shop", "r1": "shop", "r2": "blog"}
TARGETS = {"t0": "", "t1": "", "t2": "-eu"}
HOLDERS = [("ReleaseBinding", f"b{n}") for n in range(3)] + [("Profile", f"p{n}") for n in range(2)]


class Model:
    """Knows what the user has asked for, which is all that decides who is active."""

    def __init__(self, shop, seed):
        self.shop, self.random = shop, random.Random(seed)
        self.active = {}  # each holder's Release
        self.promised = {}  # for each Release that was deleted while protected: its UID, and its holders then
        self.checked = 0

    def create_release(self):
        name = self.random.choice(list(RELEASES))
        self.shop.create(self.shop.release(name, RELEASES[name]))

    def delete_release(self):
        name = self.random.choice(list(RELEASES))
        answer = self.shop.cluster.delete("Release", self.shop.name, name)
        if RELEASE_REF in finalizers(answer) and name not in self.promised:
            holders = {holder for holder, release in self.active.items() if release == name}
            self.promised[name] = answer["metadata"]["uid"], holders

    def bind(self):
        kind, name = holder = self.random.choice(HOLDERS)
        release, target = self.random.choice(list(RELEASES)), self.random.choice(list(TARGETS))
        if holder in self.active:
            self.shop.repoint(kind, name, release)
        elif kind == "Profile":
            self.shop.create(self.shop.profile(name, release, {name: "yes"}))
        else:
            self.shop.create(self.shop.binding(name, release, target))
        self.active[holder] = release

    def unbind(self):
        if self.active.pop(holder := self.random.choice(HOLDERS), None):
            self.shop.delete(*holder)

    def relabel(self):
        labels = {name: self.random.choice(["yes", "no"]) for name in ("p0", "p1")}
        self.shop.patch("Target", self.random.choice(list(TARGETS)), {"metadata": {"labels": labels}})

    def step(self):
        moves = [self.create_release, self.delete_release, self.bind, self.unbind, self.relabel]
        try:
            self.random.choices(moves, [4, 2, 5, 2, 1])[0]()
        except ApiFailure as failure:
            assert failure.status in (404, 409)
        self.check_promises()

    def check_promises(self):
        for name, (uid, holders) in list(self.promised.items()):
            holders -= {holder for holder in holders if self.active.get(holder) != name}
            release = self.shop.get("Release", name)
            is_there = release is not None and release["metadata"]["uid"] == uid
            assert is_there or not holders, f"{name} went while {holders} referred to it"
            self.checked += bool(holders)
            if not is_there:
                del self.promised[name]

    def is_at_rest(self):
        releases, targets, profiles, bindings, sites = map(
            self.shop.all, ("Release", "Target", "Profile", "ReleaseBinding", "Website")
        )
        assert not any(is_terminating(obj) for each in (profiles, bindings, sites) for obj in each.values())
        for name, release in releases.items():
            is_needed = name in self.active.values()
            assert finalizers(release) == [RELEASE_REF] * is_needed, name

        expected = sorted(
            (name, self.active["Profile", name], target)
            for name in profiles
            for target, obj in targets.items()
            if obj["metadata"]["labels"][name] == "yes"
        )
        refs = {
            name: (obj["spec"]["releaseRef"]["name"], obj["spec"]["targetRef"]["name"])
            for name, obj in bindings.items()
        }
        assert sorted((name[:2], *refs[name]) for name in bindings if name.startswith("p")) == expected

        for name, (release, target) in refs.items():
            reason = ready(bindings[name])["reason"]
            if release not in releases:
                assert reason == "ReleaseNotFound", name
                continue
            site = RELEASES[release] + TARGETS[target]
            is_granted = sites[site]["spec"]["image"] == image(release)
            assert reason == ("DeploymentReady" if is_granted else "Conflict"), name
            assert not is_granted or name in self.shop.named_by(site)
            assert is_granted or any(refs[other][0] != release for other in self.shop.named_by(site))
        for site in sites:
            assert set() < set(self.shop.named_by(site)) <= bindings.keys(), site
        return self.shop.all("Deployment").keys() == sites.keys()


@pytest.mark.parametrize("seed", range(2))
def test_a_protected_release_outlives_its_holders_and_nothing_is_left_stuck(cluster, repo, seed):
    shop = Shop(cluster, repo)
    model, daemon = Model(shop, seed), shop.start_daemon()
    for name, suffix in TARGETS.items():
        shop.create(shop.target(name, nameSuffix=suffix, labels={"p0": "yes", "p1": "no"}))

    for ending in (signal.SIGKILL, None, signal.SIGTERM, signal.SIGKILL):
        for _ in range(25):
            model.step()
        if ending:
            daemon.signal(ending)
            daemon.wait()
            for _ in range(5):
                model.step()
            for lease in cluster.list("Lease", "kube-system"):  # spares the wait for a dead leader's term
                if lease["metadata"]["name"].startswith("gitops-ctl"):
                    with suppress(ApiFailure):
                        cluster.delete(lease)
            daemon = shop.restart_daemon()
        eventually(model.is_at_rest, 25)
        model.check_promises()
    assert model.checked, "this seed never deletes a Release that is in use"

    for holder in model.active:
        shop.delete(*holder)
    model.active.clear()
    eventually(model.is_at_rest, 25)
    assert not shop.all("Website") and not any(map(is_terminating, shop.all("Release").values()))
