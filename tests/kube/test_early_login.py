"""A fresh process logs in through a child, with the same results and errors."""

import json
import sys

from tests.support.specs import config_map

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
