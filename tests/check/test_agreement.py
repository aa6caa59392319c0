"""`validate` against the real server's dry run, on mistyped manifests. MISTAKES=10000 runs a longer trial."""

import os
import random
from pathlib import Path
from urllib.parse import quote

import yaml

from gitops_ctl.api.known_kinds import BUILT_IN, plural
from gitops_ctl.check.manifests import manifest_problems
from gitops_ctl.check.objects import object_faults
from gitops_ctl.check.workloads import POD_AT
from gitops_ctl.load.recognition import identify
from gitops_ctl.load.server_fields import declared_part
from gitops_ctl.model.diagnostics import SpecError
from gitops_ctl.model.identity import Key
from gitops_ctl.model.nested import dig
from gitops_ctl.sandbox.binaries import KUBERNETES_VERSION
from tests.check.mistakes import mistyped
from tests.support.cluster import ApiFailure
from tests.support.specs import document, namespace

SAMPLES = list(yaml.safe_load_all(Path(__file__).with_name("common_kinds.yaml").read_text()))
VERSION = KUBERNETES_VERSION.rpartition(".")[0]
MISTAKES = int(os.environ.get("MISTAKES", "1000"))


def our_errors(obj, home):
    try:
        key = identify(obj, {}, None)
    except SpecError as error:
        return [error.problem.message]
    body = declared_part(obj, key.namespace)
    faults = object_faults({Key.of(home): home, key: body}, version=VERSION)
    errors = [each.problem for each in faults if each.severity == "error"]
    return [each.message for each in (*manifest_problems(key.group_kind, body), *errors)]


def dry_run(cluster, obj, like):
    """The server's refusal, or None. The request goes where the manifest `like` belongs."""
    key, version = Key.of(like), like["apiVersion"]
    name = dig(obj, "metadata", "name")
    folder = f"/{'apis' if key.group else 'api'}/{version}{key.namespace and '/namespaces/'}{key.namespace}"
    path = f"{folder}/{plural(key.kind)}/{quote(name if name and isinstance(name, str) else key.name)}"
    try:
        cluster.request("PATCH", f"{path}?dryRun=All&fieldManager=test", obj, "application/apply-patch+yaml")
    except ApiFailure as failure:
        return failure.message
    return None


def server_refusal(cluster, obj, like):
    if refusal := dry_run(cluster, obj, like):
        return refusal
    if not (at := POD_AT.get(Key.of(like).group_kind)):
        return None
    # Pod Security judges only pods. A missing account is no fault of the manifest.
    spec = {name: value for name, value in dig(obj, *at, "spec").items() if name != "serviceAccountName"}
    for claim in obj["spec"].get("volumeClaimTemplates") or ():
        spec["volumes"] = [*(spec.get("volumes") or ()), {"name": dig(claim, "metadata", "name")}]
    pod = document("v1", "Pod", like["metadata"]["namespace"], "pod", spec=spec)
    return dry_run(cluster, pod, pod)


def test_we_refuse_nothing_that_the_server_accepts_and_most_that_it_refuses(cluster, eventually):
    home = namespace(cluster.unique("mistyped"), labels={"pod-security.kubernetes.io/enforce": "restricted"})
    name = cluster.create(home)["metadata"]["name"]
    eventually(lambda: cluster.get("ServiceAccount", name, "default"))
    samples = [
        {**each, "metadata": {**each["metadata"], "namespace": name}}
        if BUILT_IN[Key.of(each).group_kind]
        else each
        for each in SAMPLES
    ]
    assert len({each["kind"] for each in samples}) >= 20
    for sample in samples:
        assert (our_errors(sample, home), server_refusal(cluster, sample, sample)) == ([], None)

    pick = random.Random(14)
    refused, missed, false_errors = 0, [], []
    for sample in pick.choices(samples, [len(str(each)) for each in SAMPLES], k=MISTAKES):
        obj, mistake = mistyped(sample, pick)
        ours, theirs = our_errors(obj, home), server_refusal(cluster, obj, sample)
        refused += bool(theirs)
        if theirs and not ours:
            missed.append(f"{sample['kind']} {mistake}: {theirs[:200]}")
        elif ours and not theirs:
            false_errors.append(f"{sample['kind']} {mistake}: {ours[0]}")
    print(*sorted(set(missed)), f"caught {refused - len(missed)} of {refused} refusals", sep="\n")
    assert not false_errors, "\n".join(sorted(set(false_errors)))
    assert refused > MISTAKES / 2
    assert len(missed) <= refused / 10
