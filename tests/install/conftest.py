import pytest

from gitops_ctl.install.daemon_manifests import DAEMON_OF


@pytest.fixture
def install(cluster):
    """Runs `install --apply` in a repo. A daemon left installed would be another sync to the next test."""

    def run(repo, *args, url="https://git.example.com/platform.git"):
        done = repo.run("install", "--image", "registry.example.com/ctl:1", "--repo", url, "--apply", *args)
        assert done.returncode == 0, done
        return done

    yield run
    for each in cluster.list("Deployment", labels=DAEMON_OF):
        cluster.delete(each)
