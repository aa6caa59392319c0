"""A rolling update cannot hand over a claim that only one node or pod may mount."""

import pytest
import yaml

from tests.check.checking import validate, workload
from tests.support.specs import document, team, website

POD = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def claim(*modes):
    spec = {"accessModes": list(modes), "resources": {"requests": {"storage": "1Gi"}}}
    return document("v1", "PersistentVolumeClaim", "shop", "data", spec=spec)


def rolling(replicas=1, **limits):
    return {"replicas": replicas, "strategy": {"rollingUpdate": limits}}


@pytest.mark.parametrize(
    ("modes", "spec", "warns"),
    [
        (["ReadWriteOnce"], {}, True),
        (["ReadWriteOncePod"], {}, True),
        (["ReadWriteOnce"], rolling(2, maxSurge=0, maxUnavailable=1), True),
        (["ReadWriteOnce", "ReadWriteMany"], {}, False),
        (["ReadWriteOnce"], {"strategy": {"type": "Recreate"}}, False),
        (["ReadWriteOnce"], {"replicas": 0}, False),
        (["ReadWriteOnce"], rolling(maxSurge=0), False),
        (["ReadWriteOnce"], rolling(maxUnavailable=1), False),
        (["ReadWriteOnce"], rolling(3, maxUnavailable="100%"), False),
    ],
)
def test_a_deployment_is_warned_only_if_it_keeps_an_old_pod(repo, modes, spec, warns):
    found = validate(repo, claim(*modes), workload(pod=POD, spec=spec))
    assert [each.severity for each in found if each.check == "rollout"] == ["warning"] * warns


def test_a_website_is_warned_at_its_mount_until_it_takes_the_hint_or_skips_the_check(repo):
    site = website("shop", "web", mounts=[{"path": "/data", "claim": "data"}])
    others = team("shop"), claim("ReadWriteOnce")
    (warning,) = validate(repo, *others, site)
    assert "claim: data" in repo.read("specs/a.yaml").splitlines()[warning.position.line - 1]

    fix = yaml.safe_load(warning.hint.split("`")[-2])
    assert validate(repo, *others, {**site, "spec": site["spec"] | fix}) == []
    site["metadata"]["annotations"] = {"gitops-ctl.dev/skip-check": "rollout"}
    assert validate(repo, *others, site) == []
