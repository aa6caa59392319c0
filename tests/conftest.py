"""The fixtures that all tests share. Every test runs with a home, Git settings and environment of its own.

cli(*args, cwd=, env=, input=, fresh=False) -> .returncode .stdout .stderr .output .json()
    A real process, forked from a warm interpreter; `fresh=True` starts a new one. `env` adds to the test's
    environment, and None removes a variable. cli.start(...) runs it in the background until the test ends:
    .pid .output() .stdout .stderr .poll() .signal(number) .wait() -> exit code, .kill()

repo, and make_repo() for more
    A Git repo on branch main with a gitops.yaml and no commit yet: .path .name .settings(**fields)
    .write(path, text or objects) .read(path) .remove(path) .commit() -> id, .git(*args), and .run(*args) and
    .start(*args), which are `cli` in the repo. KUBECONFIG is the proxy's if the test uses `proxy`, else
    the sandbox's if it uses `cluster`.

cluster
    The real sandbox, one for each pytest worker, so name things with .unique(prefix) or .namespace().
    .get("Namespace", name), .get("Website", namespace, name) or .get(obj) -> the object or None
    .list(kind, namespace=, labels=) .create(obj) .apply(obj, manager=) .delete(kind, [namespace,] name)
    .patch(kind, [namespace,] name, patch, type=, manager=, subresource=) .request(method, path, body)
    A refusal raises tests.support.cluster.ApiFailure, with .status and .message.
    .kubectl(*args, input=, check=True) -> the finished process; .kubeconfig .server
    .kubeconfig_for(server=, token=, user=) .token(namespace, service_account) .pods_paused()
    .sandbox.restart_api_server(); .sandbox.folder holds ca.crt, server.crt and server.key for 127.0.0.1.
    Pods turn Ready, a Job's succeed, and those with "unpullable" in an image wait in ImagePullBackOff.
    After each test, instances of our kinds, our Leases, webhooks and APIServices go; CRDs and all else stay.

proxy
    In front of `cluster`, whose own calls bypass it: .kubeconfig .url .requests .writes() .clear()
    Faults: .answer(status) .delay(seconds) .cut() .blackhole() .hook(function) .expire_watch() .cut_watches()
    .silence_watches() .pause_watches() .resume_watches() .heal(). See tests/support/proxy.py for the filters.

tools
    A folder, also put on PATH, with kubectl, helm, kustomize, sops, age, age-keygen and actionlint.

eventually(condition, timeout=30) -> its first true value
    Also importable from tests.support.waiting, beside `await until(condition)` for async tests.

tests.support.specs builds documents: team, website, release, target, binding, profile, config_map, namespace.
"""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from gitops_ctl.sandbox import binaries
from tests.support import waiting
from tests.support.cli import Cli, ForkServer
from tests.support.cluster import Cluster
from tests.support.names import unique
from tests.support.repo import Repo

TOOLS = {
    **binaries.KUBECTL,
    **binaries.TOOLS,
    "actionlint==1.7.12": ["actionlint"],
    "age==1.3.1": ["age", "age-keygen"],
}
_DROPPED = ("GIT_", "GITHUB_", "GITLAB_", "RUNNER_", "KUBE", "XDG_", "SOPS_", "SSH_", "HELM_")
_DROPPED_NAMES = {"CI", "NO_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE", "COLUMNS", "LINES"}
_GIT_CONFIG = """\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
"""


def _isolate(patch, home):
    patch.setenv(binaries.CACHE_VARIABLE, str(binaries.cache_folder()))
    for name in list(os.environ):
        if name.startswith(_DROPPED) or name in _DROPPED_NAMES:
            patch.delenv(name)
    (home / ".gitconfig").write_text(_GIT_CONFIG)
    patch.setenv("HOME", str(home))
    patch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture(scope="session")
def outer_environment():
    """The environment that pytest started in, for programs that need the user's own settings, such as pip."""
    return dict(os.environ)


@pytest.fixture(scope="session", autouse=True)
def _isolated_session(outer_environment, tmp_path_factory):
    """Covers the fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path_factory) -> Path:
    folder = tmp_path_factory.getbasetemp() / unique("home")
    folder.mkdir()
    _isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def tools():
    folder = binaries.fetch(TOOLS)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return folder


@pytest.fixture
def age_recipient(tools, home, monkeypatch):
    """The public half of a new age key, which sops then finds through the environment."""
    key = home / "age.key"
    subprocess.run(["age-keygen", "-o", key], check=True, capture_output=True)
    recipient = subprocess.check_output(["age-keygen", "-y", key], text=True).strip()
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(key))
    return recipient


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually


@pytest.fixture(scope="session")
def _fork_server():
    with closing(ForkServer(os.environ)) as server:
        yield server


@pytest.fixture
def cli(_fork_server, home):
    (home / "runs").mkdir()
    with closing(Cli(_fork_server, home / "runs")) as runner:
        yield runner


@pytest.fixture
def make_repo(request, cli, tmp_path):
    env = {}
    for name in ("cluster", "proxy"):
        if name in request.fixturenames:
            env["KUBECONFIG"] = request.getfixturevalue(name).kubeconfig
    return lambda name=None: Repo(tmp_path / (name or unique("repo")), cli, env)


@pytest.fixture
def repo(make_repo):
    return make_repo("repo")


@pytest.fixture(scope="session")
def session_cluster(tmp_path_factory):
    """`cluster` without the clean-up, for fixtures that outlive a test."""
    from gitops_ctl.sandbox.control_plane import Sandbox

    with (
        Sandbox(tmp_path_factory.mktemp("sandbox")).running() as sandbox,
        closing(Cluster(sandbox)) as shared,
    ):
        yield shared


@pytest.fixture
def cluster(request, session_cluster):
    runner = request.getfixturevalue("cli") if "cli" in request.fixturenames else None
    yield session_cluster
    if runner:
        runner.close()  # or a daemon would put back what is being removed
    session_cluster.reset()


@pytest.fixture
def proxy(cluster):
    from tests.support.proxy import Proxy

    with closing(Proxy(cluster)) as running:
        yield running
