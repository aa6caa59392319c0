"""The daemon seldom collects cycles, so a plan that is in one would keep each commit's snapshot alive."""

import gc

from gitops_ctl.diff.commits import against_commit
from gitops_ctl.git.local import LocalRepo
from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.prune.plan import Plan
from tests.support.specs import config_map


def test_a_plan_is_freed_without_the_cycle_collector(repo):
    repo.write("specs/maps.yaml", [config_map("shop", name) for name in "abc"])
    repo.commit()
    repo.write("specs/maps.yaml", [config_map("shop", name) for name in "ab"])
    gc.collect()
    gc.disable()
    try:
        before = count_plans()
        (review,) = against_commit(WorkingTree(repo.path), LocalRepo(repo.path).tree(), None)
        assert count_plans() == before
    finally:
        gc.enable()
    assert len(review.entries) == 1


def count_plans():
    return sum(type(each) is Plan for each in gc.get_objects())
