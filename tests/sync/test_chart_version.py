"""Charts that are built for a newer Kubernetes than the cluster's get a warning, and are still applied."""

from tests.load.sources.making import helm_chart, write_chart
from tests.support.specs import config_map

WARNING = "charts are built for Kubernetes"


def test_sync_and_diff_name_the_line_to_add(repo, cluster, tools, eventually):
    home, version = cluster.namespace(), f"1.{cluster.request('GET', '/version')['minor']}"
    line = f'set `kubernetesVersion: "{version}"` in gitops.yaml'

    def synced():
        repo.commit()
        result = repo.run("sync", "--once")
        assert result.returncode == 0, result
        return result.output

    repo.write("specs/plain.yaml", config_map(home, "plain"))
    assert WARNING not in synced()

    write_chart(repo, "charts/note")
    repo.write("specs/note.yaml", helm_chart(home, "note", "../charts/note"))
    assert line in repo.run("diff", "--live").output
    assert line in synced()
    assert cluster.get("ConfigMap", home, "note")
    daemon = repo.start("sync")
    eventually(lambda: line in daemon.output())
    daemon.signal()
    daemon.wait()

    repo.settings(kubernetesVersion=version)
    assert WARNING not in synced() + repo.run("diff", "--live").output
