"""A fresh process logs in through a child, with the same results and errors."""

import json
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from gitops_ctl.kube import exec_plugin
from tests.support.specs import config_map
from tests.support.waiting import eventually

VERSION = "client.authentication.k8s.io/v1"


def test_a_plugin_runs_once_and_its_failure_is_reported(repo, cluster, tmp_path):
    repo.write("specs/all.yaml", config_map(cluster.namespace(), "settings"))
    repo.commit()
    status = {"token": cluster.admin.token}
    answer = json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})

    def sync_with(script):
        code = f"open({str(tmp_path / 'runs')!r}, 'a').write('.'); {script}"
        plugin = {"apiVersion": VERSION, "command": sys.executable, "args": ["-c", code]}
        kubeconfig = cluster.kubeconfig_for(user={"exec": plugin})
        return repo.run("sync", "--once", "--kubeconfig", kubeconfig, fresh=True)

    assert sync_with(f"print({answer!r})").returncode == 0
    refused = sync_with("exit('the session has expired')")
    assert refused.returncode == 2 and "the session has expired" in refused.stderr
    assert (tmp_path / "runs").read_text() == ".."


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_login_and_its_plugin_end_when_the_command_is_killed(repo, cluster, tmp_path, number):
    started = tmp_path / "started"
    code = f"import signal; open({str(started)!r}, 'w'); signal.pause()"
    plugin = {"apiVersion": VERSION, "command": sys.executable, "args": ["-c", code]}
    kubeconfig = cluster.kubeconfig_for(user={"exec": plugin})
    command = repo.start("status", "--kubeconfig", kubeconfig, fresh=True)
    eventually(started.exists)
    descendants = psutil.Process(command.pid).children(recursive=True)
    assert len(descendants) == 3  # the login, the plugin's time limit, and the plugin
    eventually(lambda: handles_sigterm(command.pid))
    command.signal(number)
    try:
        eventually(lambda: not any(map(is_running, descendants)), exec_plugin.SECONDS / 3)
    finally:
        for each in filter(is_running, descendants):
            each.kill()


def handles_sigterm(pid):
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
