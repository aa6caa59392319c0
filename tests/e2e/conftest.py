"""Fixtures for the scenarios on a real node. They share one node, one repo and one installed daemon."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from tests.e2e import git_host, images
from tests.e2e.node import IMAGES_VARIABLE, Node
from tests.support import specs
from tests.support.cluster import Cluster
from tests.support.repo import Repo
from tests.support.waiting import eventually

collect_ignore_glob = [] if IMAGES_VARIABLE in os.environ else ["test_*.py"]


class Platform(Repo):
    """The checkout of the repo that the daemon follows."""

    def __init__(self, path, cluster):
        super().__init__(path)
        self.cluster = cluster

    def gitops_ctl(self, *arguments, check=True):
        command = [sys.executable, "-m", "gitops_ctl", *arguments]
        env = {**os.environ, "KUBECONFIG": str(self.cluster.kubeconfig)}
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

    def push(self, render=True):
        """Returns once the daemon has tried the commit."""
        if render:
            self.gitops_ctl("render")
        revision = self.commit()
        self.git("push", "--quiet", "origin", "main")
        self.wait(lambda: self.cluster.get("GitSync", self.name)["status"]["attemptedRevision"] == revision)

    def wait(self, condition):
        try:
            return eventually(condition, timeout=180, interval=0.25)
        except AssertionError:
            print(self.gitops_ctl("status", check=False))
            for command in (
                "get pods -A",
                "logs -n gitops-ctl -l app.kubernetes.io/name=gitops-ctl --tail=40",
            ):
                print(self.cluster.kubectl(*command.split(), check=False).stdout)
            raise


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("node"))
    node.start()
    with closing(Cluster(node)) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def age_key(tools):
    return subprocess.check_output([tools / "age-keygen"], text=True)


@pytest.fixture(scope="session")
def platform(cluster, age_key, tools, tmp_path_factory):
    bare, url, ssh_keys = git_host.serve(cluster.sandbox)
    repo = Platform(tmp_path_factory.mktemp("checkout") / "platform", cluster)
    repo.git("remote", "add", "origin", bare)
    repo.write("specs/.gitkeep", "")
    options = ["--image", images.DAEMON, "--repo", url, "--git-secret=git", "--age-secret=age"]
    repo.gitops_ctl("install", *options, "--apply")
    for name, keys in {"git": ssh_keys, "age": {"age.agekey": age_key}}.items():
        cluster.create(specs.document("v1", "Secret", "gitops-ctl", name, stringData=keys))
    repo.push()
    return repo


@pytest.fixture
def team(platform):
    """The name of a new team. Its sites leave the repo after the test, to free the machine."""
    name = platform.cluster.unique("team")
    platform.write(f"specs/teams/{name}.yaml", specs.team(name))
    (platform.path / "specs" / name).mkdir()
    yield name
    platform.remove(f"specs/{name}")
    platform.commit()
