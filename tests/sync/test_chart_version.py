"""A chart that asks for the Kubernetes version is not applied as built for a version that nobody chose."""

from tests.load.sources.making import MAP, helm_chart, write_chart
from tests.support.pruning import sync

WARNING = "charts are built for Kubernetes"
ASKING = {"map": MAP.replace(".Values.text", ".Capabilities.KubeVersion.Minor")}


def test_it_is_refused_on_a_cluster_older_than_the_default_and_other_charts_are_not(repo, cluster, tools):
    home, minor = cluster.namespace(), cluster.request("GET", "/version")["minor"]
    line = f'set `kubernetesVersion: "1.{minor}"` in gitops.yaml'
    write_chart(repo, "charts/plain")
    write_chart(repo, "charts/asking", ASKING)
    write_chart(repo, "charts/demanding", kubeVersion=">=1.30.0-0")
    charts = [helm_chart(home, name, f"../charts/{name}") for name in ("plain", "asking", "demanding")]
    assert WARNING not in sync(repo, charts[0]).done.output

    repo.write("specs/all.yaml", charts)
    planned = repo.run("diff", "--live")
    assert planned.returncode == 2 and line in planned.output, planned
    failed = sync(repo, code=1).failed
    assert failed.keys() == {f"ConfigMap/{home}/asking", f"ConfigMap/{home}/demanding"}
    assert all(line in each for each in failed.values()) and not cluster.get("ConfigMap", home, "asking")

    repo.settings(kubernetesVersion=f"1.{minor}")
    assert WARNING not in sync(repo).done.output + repo.run("diff", "--live").output
    assert cluster.get("ConfigMap", home, "asking")["data"] == {"text": minor}


def test_a_newer_version_that_is_set_on_purpose_gets_a_warning(repo, cluster, tools, eventually):
    home, minor = cluster.namespace(), int(cluster.request("GET", "/version")["minor"])
    repo.settings(kubernetesVersion=f"1.{minor + 1}")
    write_chart(repo, "charts/asking", ASKING)
    assert WARNING in sync(repo, helm_chart(home, "asking", "../charts/asking")).done.output
    assert WARNING in repo.run("diff", "--live").output
    daemon = repo.start("sync")
    eventually(lambda: WARNING in daemon.output())
