"""Loading one commit after another, with charts, overlays and baselines that depend on each other."""

import random

from gitops_ctl.load.loader import Loader
from tests.load.reading import VersionedTree
from tests.load.sources.making import MAP, helm_chart, write_chart
from tests.load.sources.test_helm import CRD
from tests.support.specs import config_map, document, team

CHOICES = {
    "specs/a.yaml": [
        "",
        "a: [",
        team("shop"),
        *[helm_chart("shop", "a", "../charts/a", valuesFiles=["v.yaml"])] * 6,
    ],
    "specs/v.yaml": ["text: one", "text: two", ""],
    "specs/probe.yaml": ["", document("example.com/v1", "Probe", "shop", "p")],
    "specs/base/kustomization.yaml": ["resources: [map.yaml]\nnamespace: shop", "resources: []"],
    "specs/prod/kustomization.yaml": [
        "resources: [../base]\nnamePrefix: p-",
        "resources: [../bsae]",
        "resources: []",
    ],
    "charts/a/templates/more.yaml": ["", "{{ broken", CRD, team("blog")],
    "baseline/b.yaml": [config_map(None, "b"), *[helm_chart(None, "c", "../charts/c")] * 2, ""],
}


def test_after_any_history_a_loader_agrees_with_a_new_one(repo):
    def outcome(loader):
        snapshot = loader.load(VersionedTree(repo))
        return (
            snapshot.objects,
            snapshot.app_of,
            snapshot.apps,
            snapshot.unreadable_apps,
            snapshot.diagnostics,
        )

    repo.settings(specs=["specs", {"path": "baseline", "forEachTeam": {}}])
    for chart in "ac":
        write_chart(repo, f"charts/{chart}", {"map": MAP})
    repo.write("specs/base/map.yaml", config_map(None, "base"))
    rng, loader, seen = random.Random(1), Loader(), set()
    for _ in range(80):
        for path in rng.sample(sorted(CHOICES), 2):
            repo.write(path, rng.choice(CHOICES[path]))
        found = outcome(loader)
        assert found == outcome(Loader())
        seen |= set(map(str, found[0]))
    assert {"Probe/p", "ConfigMap/blog/c", "ConfigMap/shop/p-base"} <= seen
