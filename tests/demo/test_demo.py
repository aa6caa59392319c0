import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil
import pytest

from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


@pytest.fixture
def scratch():
    with TemporaryDirectory() as folder:
        yield Path(folder)


def running_in(folder):
    return [
        each.pid for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(folder))
    ]


def test_the_demo_passes_from_a_wheel_made_of_what_the_dockerfile_copies(cli, tmp_path, scratch):
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    names = " ".join(copies).split()
    assert sorted(names) == sorted(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    for name in names:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)
    [wheel] = tmp_path.glob("dist/*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")

    # `true` stands in for the browser.
    env = {"PYTHONPATH": tmp_path / "site", "TMPDIR": scratch, "BROWSER": "true"}
    demo = cli.start("demo", "--ui", env=env, fresh=True)
    eventually(lambda: demo.poll() is not None or "Ctrl-C" in demo.stderr, 400)
    assert demo.poll() is None and "Every check passed" in demo.stdout, demo.output()
    url = re.findall(r"^http://127\.0\.0\.1\S+", demo.stdout, re.MULTILINE)[-1]
    with build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(url) as page:
        assert b"<html" in page.read()
    demo.signal(signal.SIGINT)
    assert demo.wait() == 0
    assert not list(scratch.iterdir()) and not running_in(scratch)


def test_an_interrupted_demo_leaves_nothing_behind(cli, scratch):
    demo = cli.start("demo", env={"TMPDIR": scratch}, fresh=True)
    eventually(lambda: "$ gitops-ctl sync" in demo.stdout, 120)
    assert running_in(scratch)
    demo.signal(signal.SIGINT)
    assert demo.wait() == 1 and "Traceback" not in demo.stderr
    assert not running_in(scratch) and not list(scratch.iterdir())
