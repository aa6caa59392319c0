"""What waits for what, and the errors that `validate` gives for it."""

import random

import pytest

from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.model.identity import Key
from gitops_ctl.order.graph import with_earlier
from gitops_ctl.order.teardown import Teardown
from gitops_ctl.order.waves import ARGO_HOOK, ARGO_WAVE, HELM_HOOK, HELM_WEIGHT, Operation
from tests.support import plain, specs

DEPENDS_ON = "gitops-ctl.dev/depends-on"


def config(name, annotations=None, namespace="shop"):
    return specs.document("v1", "ConfigMap", namespace, name, annotations=annotations)


def load(repo):
    return Loader().load(WorkingTree(repo.path))


def awaited(snapshot, name, operation=Operation.UPGRADE):
    (key,) = (key for key in snapshot.documents if key.name == name)
    barriers = list(with_earlier(snapshot.order.barriers(key, operation)))
    return {each.name for barrier in barriers for each in barrier.members} | {
        "never" for barrier in barriers if barrier.is_broken
    }


def test_waves_and_hooks_count_within_their_app_and_a_namespace_does_not_wait_for_its_hook(repo):
    repo.settings(specs=["a", "b"])
    repo.write(
        "a/all.yaml",
        specs.namespace("shop"),
        plain.job("shop", "pre", annotations={ARGO_HOOK: "PreSync", ARGO_WAVE: "5"}),
        config("early", {ARGO_WAVE: "-1"}),
        config("usual"),
        config("late", {ARGO_WAVE: "10"}),
        plain.job("shop", "post", annotations={ARGO_HOOK: "PostSync", ARGO_WAVE: "-3"}),
    )
    repo.write("b/all.yaml", config("other"))
    snapshot = load(repo)
    assert not snapshot.diagnostics
    assert [awaited(snapshot, name) for name in ("pre", "shop", "other")] == [set()] * 3
    assert awaited(snapshot, "usual") == {"pre", "early"}
    assert awaited(snapshot, "post") == {"pre", "early", "usual", "shop", "late"}


def test_helms_hooks_go_by_operation_then_weight_then_name(repo):
    def hook(name, events, weight="0"):
        return plain.job("shop", name, annotations={HELM_HOOK: events, HELM_WEIGHT: weight})

    hooks = hook("b", "pre-install"), hook("a", "pre-install, post-upgrade"), hook("z", "pre-install", "-5")
    repo.write("specs/all.yaml", config("main"), hooks)
    snapshot = load(repo)
    assert awaited(snapshot, "b", Operation.INSTALL) == {"z", "a"}
    assert awaited(snapshot, "main", Operation.INSTALL) == {"z", "a", "b"}
    assert (awaited(snapshot, "main"), awaited(snapshot, "a")) == (set(), {"main"})


def test_an_object_may_name_a_specs_child_and_an_app_waits_for_its_dependencys_dependencies(repo):
    repo.settings(specs=["a", {"path": "b", "dependsOn": ["a"]}, {"path": "c", "dependsOn": ["b"]}])
    repo.write("a/all.yaml", specs.website("shop", "web"), config("x", {DEPENDS_ON: "Deployment/web"}))
    repo.write("b/all.yaml", config("y"))
    repo.write("c/all.yaml", config("z"))
    snapshot = load(repo)
    assert (awaited(snapshot, "x"), awaited(snapshot, "z")) == ({"web"}, {"web", "x", "y"})


@pytest.mark.parametrize(
    ("annotations", "message", "hint"),
    [
        ({DEPENDS_ON: "ConfigMap/bb"}, "`ConfigMap/bb`, which is not declared", "`ConfigMap/shop/b`?"),
        ({DEPENDS_ON: "b"}, "`b`, which is not declared", "Kind/name"),
        ({DEPENDS_ON: "ConfigMap/a"}, "these wait for each other: ConfigMap/shop/a → ConfigMap/shop/a", ""),
        ({DEPENDS_ON: "ConfigMap/b", ARGO_WAVE: "-1"}, "these wait for each other", ""),
        ({ARGO_WAVE: "first"}, "must be a whole number", ""),
    ],
)
def test_a_fault_is_an_error_at_its_annotation_and_the_object_is_never_applied(
    repo, annotations, message, hint
):
    repo.write("specs/all.yaml", config("a", annotations), config("b"))
    snapshot = load(repo)
    (error,) = snapshot.diagnostics
    assert message in error.message and hint in error.hint
    assert (error.position.line, error.app) == (7, "specs")
    assert "never" in awaited(snapshot, "a")


@pytest.mark.parametrize(("needs", "message"), [("c", "there is no app `c`"), ("b", "wait for each other")])
def test_an_unknown_app_or_a_cycle_of_apps_fails_validate(repo, needs, message):
    repo.settings(specs=[{"path": "a", "dependsOn": [needs]}, {"path": "b", "dependsOn": ["a"]}])
    for app in "ab":
        repo.write(f"{app}/all.yaml", config(app))
    result = repo.run("validate")
    assert result.returncode == 1 and message in result.output and "gitops.yaml:" in result.output


def test_a_team_cannot_name_another_teams_object(repo):
    repo.settings(specs=[{"path": name, "namespaces": [name]} for name in ("shop", "blog")])
    repo.write("shop/all.yaml", config("a", {DEPENDS_ON: "ConfigMap/blog/b"}))
    repo.write("blog/all.yaml", config("b", namespace="blog"))
    (error,) = load(repo).diagnostics
    assert "not declared" in error.message and "blog" not in error.hint


@pytest.mark.parametrize("damage", ["  bad: [\n", "typo: 1\n"])
def test_nothing_overtakes_a_hook_that_has_an_error(repo, damage):
    repo.write("specs/web.yaml", config("web"))
    file = repo.write("specs/job.yaml", plain.job("shop", "migrate", annotations={ARGO_HOOK: "PreSync"}))
    file.write_text(file.read_text() + damage)
    assert awaited(load(repo), "web") == {"never"}


@pytest.mark.parametrize("seed", range(40))
def test_deletion_runs_in_reverse_and_no_cycle_keeps_an_object(seed):
    chance = random.Random(seed)
    has_cycles = seed % 2
    needs = {n: chance.sample(range(12 if has_cycles else n), min(n, 2)) for n in range(12)}
    objects = [config(f"c{n}", {DEPENDS_ON: ",".join(f"ConfigMap/c{m}" for m in needs[n])}) for n in needs]
    keys = list(map(Key.of, objects))
    teardown = Teardown(dict(zip(keys, objects, strict=True)), dict.fromkeys(keys, "app"), {})
    present, gone_at = set(keys), {}
    for turn in range(len(keys)):
        going = present - teardown.blockers(present.__contains__).keys()
        gone_at |= dict.fromkeys(going, turn)
        present -= going
    assert not present
    assert gone_at == {key: teardown.turn(key) for key in keys}
    assert has_cycles or all(gone_at[keys[n]] < gone_at[keys[m]] for n in needs for m in needs[n])
