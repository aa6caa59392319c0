"""An upgrade must not change what an unchanged spec renders to: it would roll every site, unreviewed."""

import json
from pathlib import Path

from gitops_ctl.model.builtin import CONFIG_MAP
from gitops_ctl.model.identity import Key
from gitops_ctl.render.expansion import Expander
from tests.api.cases import EVERY_FEATURE, FULL_SITE, check
from tests.support import specs

SPECS = [
    specs.team("plain"),
    specs.team(
        "shop",
        cpu=20,
        quota={"pods": 50},
        access=[{"group": "auditors", "role": "view"}],
        defaultRequests={"cpu": "50m"},
        namespaceLabels={"pod-security.kubernetes.io/enforce": "baseline"},
        releasesFrom=["plain", "delivery"],
    ),
    specs.website("plain", "site", labels={"not": "copied"}, annotations={"not": "copied"}),
    specs.website("shop", "full", **FULL_SITE),
    specs.website("shop", "features", **EVERY_FEATURE),
    specs.website("shop", "routed", expose={"host": "a.example.com", "gateway": "edge/public"}),
    specs.release("plain", "v1"),
    specs.target(
        "plain",
        "eu",
        namespace="shop",
        nameSuffix="-eu",
        patch=[{"op": "add", "path": "/replicas", "value": 3}],
    ),
    specs.profile("plain", "everywhere", "v1"),
]


def rendered():
    documents = {Key.of(each): check(each)[0] for each in SPECS}
    expansion = Expander().expand(documents, {CONFIG_MAP.key("shop", "settings"): "content"})
    assert expansion.faults == []
    everything = {**expansion.sites, **expansion.objects}
    return {str(key): everything.get(key) for key in sorted(expansion.produced)}


def test_specs_render_as_they_always_have():
    assert rendered() == json.loads(Path(__file__).with_name("golden.json").read_text())
