"""A daemon that starts while Git is down."""

from tests.support import specs
from tests.support.daemons import Daemon, plain_repo
from tests.support.waiting import eventually


def test_it_enforces_the_commit_on_its_disk_and_without_one_still_runs_the_controllers(
    repo, cli, cluster, tmp_path
):
    namespace, settings = plain_repo(repo, cluster, colour="red")
    link = tmp_path / "link"
    link.symlink_to(repo.path)

    def start(disk, url=None):
        env = {"GITOPS_CTL_CACHE_DIR": tmp_path / disk}
        return Daemon(repo, cluster, "--repo", url or link.as_uri(), "--lease-seconds", "2", env=env)

    def stop(daemon):
        daemon.process.signal()
        assert daemon.process.wait() == 0

    def serves_a_site_made_by_hand(name):
        cluster.create(specs.website(namespace, name))
        return eventually(lambda: cluster.get("Deployment", namespace, name))

    daemon = start("kept")
    daemon.synced()
    stop(daemon)
    link.unlink()

    cluster.delete("ConfigMap", namespace, "settings")
    daemon = start("kept")
    daemon.reports("SourceUnavailable")
    eventually(lambda: settings() == {"colour": "red"})
    assert daemon.http("/readyz")[0] == 200
    stop(daemon)

    # No GitSync has this source, so the daemon does not know its name.
    daemon = start("empty", (tmp_path / "never-reached").as_uri())
    assert serves_a_site_made_by_hand("first")
    assert "it has yet to reach Git" in repo.run("status", "--name", "never-synced").output
    stop(daemon)

    daemon = start("empty")
    assert serves_a_site_made_by_hand("second")
    (sync,) = cli("status", "-o", "json", env={"KUBECONFIG": cluster.kubeconfig}).json()["syncs"]
    assert sync["reason"] == "SourceUnavailable" and sync["daemon"]
    eventually(lambda: daemon.metric("source_error") == 1)
    assert daemon.http("/readyz")[0] == 503 and settings() == {"colour": "red"}

    repo.write("specs/settings.yaml", specs.config_map(namespace, "settings", colour="green"))
    revision = repo.commit()
    link.symlink_to(repo.path)
    daemon.synced(revision)
    assert settings() == {"colour": "green"} and daemon.http("/readyz")[0] == 200
