"""`install --apply`, run again, loses no option by accident."""

import re
from pathlib import Path

import pytest

from gitops_ctl.install.daemon_manifests import DAEMON_OF
from gitops_ctl.install.daemon_options import DaemonOptions
from gitops_ctl.install.daemon_pod import options_in, pod_spec
from tests.support.specs import team

IMAGE, URL = "registry.example.com/ctl:2", "https://git.example.com/platform.git"
RELEASED = Path(__file__).parents[1] / "upgrade/0.1.0/daemon.yaml"


def forgotten(repo, *options):
    done = repo.run("install", "--image", IMAGE, "--repo", URL, "--apply", *options)
    assert (done.returncode, done.stdout) == (2, ""), done
    return set(re.findall(r"--drop ([-a-z]+)", done.stderr))


@pytest.mark.parametrize("name", sorted(DaemonOptions(IMAGE, URL).given.keys() - {"namespace"}))
def test_every_option_can_be_read_from_the_pod(name):
    daemon = DaemonOptions(IMAGE, URL, **{name.replace("-", "_"): True if name == "adopt" else "value"})
    assert options_in(pod_spec(daemon, "account", {})) & daemon.given.keys() == {name}


def test_a_released_daemon_keeps_each_option_until_it_is_dropped(repo, cluster, install):
    home = cluster.namespace()
    repo.write("specs/team.yaml", team("shop"))
    manifest = RELEASED.read_text().replace("namespace: gitops-ctl", f"namespace: {home}")
    manifest = re.sub(r"platform(?!\.git)", repo.name, manifest)
    cluster.kubectl("apply", "--server-side", "--field-manager=gitops-ctl-install", "-f", "-", input=manifest)

    def installed():
        (deployment,) = cluster.list("Deployment", labels=f"{DAEMON_OF}={repo.name}")
        return deployment["spec"]

    before = installed()
    kept = [f"--namespace={home}", "--git-secret=git", "--age-secret=age", "--ref=next"]
    unwanted = {"webhook-secret", "cleanup-hook", "adopt"}
    assert forgotten(repo) == {"namespace", "git-secret", "age-secret", "ref", *unwanted}
    assert forgotten(repo, *kept, "--drop=adopt", "--cleanup-hook=") == unwanted - {"adopt"}
    assert installed() == before
    assert cluster.list("ClusterRole", labels=f"{DAEMON_OF}={repo.name}") == []

    install(repo, *kept, *(f"--drop={each}" for each in unwanted))
    now = options_in(installed()["template"]["spec"])
    assert {"git-secret", "age-secret", "ref"} <= now and now.isdisjoint(unwanted)
    install(repo, *kept)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--drop=ref"], "need --apply"),
        (["--apply", "--drop=image"], "takes one of ref, "),
        (["--apply", "--drop=--ref", "--ref=main"], "cannot be used together"),
    ],
)
def test_a_drop_that_makes_no_sense_is_refused(repo, options, complaint):
    done = repo.run("install", "--image", IMAGE, "--repo", URL, *options)
    assert done.returncode == 2 and complaint in done.stderr, done
