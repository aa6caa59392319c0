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


def test_it_does_not_run_again_when_the_chart_is_upgraded(repo, cluster):
    home = cluster.namespace()
    write_chart(repo, "charts/shop", {"seed": SEED, "web": DEPLOYMENT})
    sync(repo, helm_chart(home, "shop", "../charts/shop", values={"tag": "1"}))
    assert cluster.get("Job", home, "seed")
    cluster.delete("Job", home, "seed")
    sync(repo, helm_chart(home, "shop", "../charts/shop", values={"tag": "2"}))
    assert cluster.get("Job", home, "seed") is None
