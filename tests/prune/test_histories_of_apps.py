"""Seeded random histories of ordinary mistakes in several apps, with syncs that are killed on the way."""

import random
import re
import signal

import pytest

from tests.support.pruning import claim, sync
from tests.support.specs import config_map, profile, release, target, website

MISTAKES = 4
KINDS = ("Website", "Deployment", "ConfigMap", "PersistentVolumeClaim")
IDLE = {"image": "site:1", "replicas": 0}
FAST_LEASE = ["--lease-seconds", "1"]


class Apps:
    """Each app has a namespace of its name. `files` maps a path to its objects."""

    def __init__(self, sites, fleet, data):
        self.sites, self.fleet, self.data = sites, fleet, data
        self.serial = 0
        self.files = {
            f"{sites}/sites.yaml": [self.site() for _ in range(5)],
            f"{sites}/settings.yaml": [config_map(sites, "settings")],
            f"{fleet}/targets.yaml": [self.target(number, "a") for number in range(4)],
            f"{fleet}/profile.yaml": self.profile("a"),
            f"{data}/volume.yaml": [claim(data)],
            f"{data}/notes.yaml": [config_map(data, f"note{number}") for number in range(MISTAKES)],
        }

    def site(self):
        self.serial += 1
        return website(
            self.sites, f"w{self.serial}", **IDLE, envFrom=[{"configMapRef": {"name": "settings"}}]
        )

    def target(self, number, ring):
        return target(self.fleet, f"t{number}", labels={"ring": ring}, nameSuffix=f"-{number}")

    def profile(self, ring):
        return [release(self.fleet, "v1", template=IDLE), profile(self.fleet, "all", "v1", {"ring": ring})]

    def mistakes(self):
        """Each replaces one file. None of them may delete anything."""
        return [
            {f"{self.sites}/sites.yaml": []},
            {f"{self.sites}/sites.yaml": [self.site() for _ in range(6)]},
            {f"{self.sites}/sites.yaml": "<<<<<<< HEAD\n"},
            {f"{self.sites}/settings.yaml": []},
            {f"{self.fleet}/profile.yaml": self.profile("typo")},
            {f"{self.fleet}/targets.yaml": [self.target(number, "b") for number in range(4)]},
            {f"{self.fleet}/targets.yaml": [self.target(0, "a")]},
            {f"{self.data}/volume.yaml": []},
        ]


def is_work(request):
    return request.write and not re.search("/leases|/events", request.path)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_mistake_deletes_anything_and_none_holds_another_apps_removal(
    repo, cluster, proxy, eventually, seed
):
    chance = random.Random(seed)
    names = [cluster.namespace() for _ in range(3)]
    apps = Apps(*names)
    repo.settings(specs=names)

    def write(files):
        for path, content in files.items():
            repo.write(path, content)

    def uids():
        objects = (obj for name in names for kind in KINDS for obj in cluster.list(kind, name))
        return {
            (obj["kind"], meta["namespace"], meta["name"]): meta["uid"]
            for obj in objects
            if "deletionTimestamp" not in (meta := obj["metadata"]) and meta["name"] != "kube-root-ca.crt"
        }

    def sync_with_a_kill():
        if chance.random() < 0.4:
            repo.commit()
            stuck = proxy.blackhole(when=is_work, nth=chance.randint(1, 8))
            run = repo.start("sync", "--once", *FAST_LEASE)
            eventually(lambda: stuck.hits or run.poll() is not None)
            run.kill()
            proxy.heal()
            assert run.poll() == -signal.SIGKILL or not stuck.hits
        return sync(repo, code=None)

    write(apps.files)
    sync(repo)
    expected = uids()
    for mistake in chance.sample(apps.mistakes(), MISTAKES):
        # With the mistake comes an ordinary removal in the app that has the notes.
        note = apps.files[f"{apps.data}/notes.yaml"].pop()
        del expected["ConfigMap", apps.data, note["metadata"]["name"]]
        write(apps.files | mistake)
        outcome = sync_with_a_kill()
        now = uids()
        assert expected.items() <= now.items() and outcome.held and not outcome.failed, (mistake, outcome)
        assert ("ConfigMap", apps.data, note["metadata"]["name"]) not in now, (mistake, outcome)

        # Either a revert takes the mistake back, or a force-push does. What it added needs an approval.
        added = ["/".join(key) for key in now.keys() - expected.keys() if key[0] == "Website"]
        if chance.random() < 0.5:
            repo.git("reset", "--soft", "HEAD~")
        write(apps.files)
        repo.settings(specs=names, prune={"allow": added})
        outcome = sync_with_a_kill()
        assert uids() == expected and outcome.code == 0, (mistake, outcome)
