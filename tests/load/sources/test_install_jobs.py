"""A Job that a chart prints only for its install, on a real server."""

import pytest

from tests.load.sources.making import DEPLOYMENT, helm_chart, write_chart
from tests.support.pruning import sync

SEED = """\
{{- if .Release.IsInstall }}
apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: seed, image: "registry.example.com/seed:{{ .Values.tag }}"}]
{{- end }}
"""
NEVER_READY = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: "registry.example.com/failing:1"}]
"""


def test_it_starts_beside_unready_workloads_and_does_not_run_again_on_an_upgrade(repo, cluster):
    home = cluster.namespace()
    write_chart(repo, "charts/shop", {"seed": SEED, "web": DEPLOYMENT, "db": NEVER_READY})
    sync(repo, helm_chart(home, "shop", "../charts/shop", values={"tag": "1"}))
    assert cluster.get("Job", home, "seed")
    cluster.delete("Job", home, "seed")
    sync(repo, helm_chart(home, "shop", "../charts/shop", values={"tag": "2"}))
    assert cluster.get("Job", home, "seed") is None


@pytest.mark.parametrize(
    "refusal", ['"give the password" | fail', 'required "give the password" .Values.none']
)
def test_it_does_not_run_again_for_a_chart_that_refuses_an_upgrade_without_lookup(repo, cluster, refusal):
    home = cluster.namespace()
    check = f"{{{{ if .Release.IsUpgrade }}}}{{{{ $_ := {refusal} }}}}{{{{ end }}}}"
    migrate = SEED.replace("IsInstall", "IsUpgrade").replace("seed", "migrate")
    write_chart(repo, "charts/shop", {"seed": SEED, "migrate": migrate, "check": check})
    sync(repo, helm_chart(home, "shop", "../charts/shop", values={"tag": "1"}))
    cluster.delete("Job", home, "seed")
    sync(repo, helm_chart(home, "shop", "../charts/shop", values={"tag": "2"}))
    assert [job["metadata"]["name"] for job in cluster.list("Job", home)] == ["migrate"]
