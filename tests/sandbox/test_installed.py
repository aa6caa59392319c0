"""The tool as users get it: built, installed away from the checkout, with only its declared dependencies."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import specs
from tests.support.repo import git

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd=None, code=0):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def pip(*args):
    run(sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir", *args)


def link_dependencies(package, site, extras=()):
    """Borrows them from this environment: quicker than a download, and an undeclared one still fails."""
    for needed in map(Requirement, package.requires or ()):
        if needed.marker and not any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            continue
        found = distribution(needed.name)
        assert needed.specifier.contains(found.version, prereleases=True)
        names = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
        if new := [name for name in names if not (site / name).exists()]:
            for name in new:
                (site / name).symlink_to(found.locate_file(name))
            link_dependencies(found, site, needed.extras)


@pytest.fixture(params=["wheel", "git URL"])
def installed(request, tmp_path):
    source, wheels, prefix = tmp_path / "source", tmp_path / "wheels", tmp_path / "venv"
    for name in git(CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", wheels, source)
    else:
        for step in (["init"], ["add", "--all"], ["commit", "--message", "Release"]):
            git(source, *step)
        pip(
            "wheel", "--no-index", "--no-deps", "--no-build-isolation", "-w", wheels, f"git+{source.as_uri()}"
        )
    shutil.rmtree(source)

    venv.create(prefix, symlinks=True)
    pip("--python", prefix / "bin/python", "install", "--no-index", "--no-deps", *wheels.glob("*.whl"))
    site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    link_dependencies(Distribution.at(next(site.glob("gitops_ctl-*.dist-info"))), site)
    return prefix / "bin/gitops-ctl"


def test_the_installed_tool_does_its_job(installed, repo, cluster, tmp_path):
    team = cluster.unique("team")
    repo.write("specs/shop.yaml", specs.team(team), specs.website(team, "storefront"))

    run(installed, "validate", cwd=repo.path)
    run(installed, "render", cwd=repo.path)
    assert specs.IMAGE in repo.read(f"rendered/{team}/deployment-storefront.yaml")

    repo.commit()
    run(installed, "sync", "--once", "--wait", "--kubeconfig", cluster.kubeconfig, cwd=repo.path)
    assert cluster.get("Deployment", team, "storefront")["status"]["readyReplicas"] == 1

    (fresh := tmp_path / "fresh").mkdir()
    run(installed, "init", cwd=fresh)
    run(installed, "render", "--check", cwd=fresh)

    assert "'.[sandbox]'" in run(installed, "sandbox", "up", code=2).stderr
