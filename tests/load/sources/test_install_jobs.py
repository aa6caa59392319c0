"""A Job that a chart prints only for its install, on a real server."""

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
