"""`diff`, which has no cluster, and `sync` reach one verdict on each deletion."""

import random
import subprocess
import sys

import pytest

from tests.support.pruning import KEEP, claim, sync
from tests.support.specs import binding, config_map, document, namespace, profile, release, target, website

REMOVALS = ("pruned", "held", "orphaned")


def name_of(kind, namespace, name):
    return "/".join(filter(None, (kind, namespace, name)))


def names(objects):
    return {
        name_of(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]) for obj in objects
    }


def verdicts(repo, declared):
    """What `diff` foresees for the working tree, and what `sync` then does, to the objects in `declared`."""
    diff = repo.run("diff", "-o", "json")
    assert diff.stdout, diff.stderr
    (report,) = diff.json()["clusters"]
    foreseen = {
        name_of(each["kind"], each["namespace"], each["name"]): each["action"] for each in report["changes"]
    }
    outcome = sync(repo, code=None)
    assert outcome.failed == {}
    done = {each["object"]: each["action"] for each in outcome.report["changes"]}
    return [
        {name: action for name, action in each.items() if name in declared and action in REMOVALS}
        for each in (foreseen, done)
    ]


def test_new_objects_do_not_hide_the_removal_of_everything(repo, cluster):
    name = cluster.namespace()
    old = [config_map(name, "a"), config_map(name, "b")]
    sync(repo, old)
    repo.write("specs/all.yaml", config_map(name, "c"))
    assert verdicts(repo, names(old)) == [dict.fromkeys(names(old), "held")] * 2


def test_one_apps_mass_deletion_or_broken_file_holds_nothing_in_another(repo, cluster):
    name = cluster.namespace()
    repo.settings(specs=["big", "small", "broken"])
    many = [config_map(name, f"m{number}") for number in range(12)]
    repo.write("big/all.yaml", many)
    repo.write("small/all.yaml", config_map(name, "stays"), config_map(name, "goes"))
    repo.write("broken/all.yaml", config_map(name, "hidden"))
    sync(repo)
    repo.write("big/all.yaml", [])
    repo.write("small/all.yaml", config_map(name, "stays"))
    repo.write("broken/all.yaml", "kind: [")
    assert list(sync(repo, code=1).pruned) == [f"ConfigMap/{name}/goes"]
    codes = {each["object"]: each["code"] for each in cluster.get("GitSync", repo.name)["status"]["held"]}
    assert codes == dict.fromkeys(names(many), "MassDeletion") | {f"ConfigMap/{name}/hidden": "MayBeDeclared"}


def random_app(chance, name):
    """Groups of documents. Those in a group refer to each other, so they are removed together."""
    reader = website(name, "reader", replicas=0, envFrom=[{"configMapRef": {"name": "read"}}])
    fleet = [
        release(name, "v2", "fleet", template={"image": "a:1", "replicas": 0}),
        profile(name, "all", "v2", {"in": "fleet"}),
    ]
    targets = [target(name, f"f{n}", labels={"in": "fleet"}, nameSuffix=f"-{n}") for n in range(4)]
    extras = [
        [claim(name)],
        [document("v1", "ConfigMap", name, "kept", annotations=KEEP)],
        [
            release(name, "v1", template={"image": "a:1", "replicas": 0}),
            target(name, "t"),
            binding(name, "b", "v1", "t"),
        ],
    ]
    return [
        [namespace(name)],
        *([config_map(name, f"m{number}")] for number in range(chance.choice([0, 2, 13]))),
        *([website(name, f"w{number}", replicas=0)] for number in range(chance.choice([0, 1, 4]))),
        *([[reader], [config_map(name, "read")]] if chance.random() < 0.4 else []),
        *([fleet, *([each] for each in targets)] if chance.random() < 0.4 else []),
        *(each for each in extras if chance.random() < 0.4),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_diff_and_sync_agree_on_a_random_removal(repo, cluster, seed):
    chance = random.Random(seed)
    apps = {name: random_app(chance, name) for name in (cluster.unique("app") for _ in range(3))}
    repo.settings(specs=list(apps))
    for name, groups in apps.items():
        repo.write(f"{name}/all.yaml", *groups)
    sync(repo)

    allow = []
    for name, groups in apps.items():
        share = chance.choice([0.2, 0.6, 1, 1])
        kept = [group for group in groups if chance.random() >= share]
        repo.write(f"{name}/all.yaml", [], *kept)
        if kept and chance.random() < 0.5:
            repo.write(f"{name}/new.yaml", config_map(name, "new"))
        if not kept and chance.random() < 0.3:
            allow.append(f"Namespace/{name}")
    repo.settings(specs=list(apps), prune={"allow": allow})
    foreseen, done = verdicts(
        repo, names(obj for groups in apps.values() for group in groups for obj in group)
    )
    assert foreseen and foreseen == done


def test_the_policy_and_diff_import_no_cluster_client():
    program = "import sys, gitops_ctl.diff.commits; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "gitops_ctl.prune.plan" in loaded
    assert not {"aiohttp", "asyncio", "gitops_ctl.kube"} & set(loaded)
