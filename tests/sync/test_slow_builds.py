"""A build that outlasts the daemon's patience is a wait, and neither a failure nor a hold."""

import os

from tests.load.sources.making import helm_chart, write_chart
from tests.support.pruning import condition

IMPATIENT = """\
from gitops_ctl.daemon import poller
from gitops_ctl.load.sources import memo
memo.PATIENCE_SECONDS = poller._REREAD_SECONDS = 0.1
"""
HELM = '#!/bin/sh\nwhile [ -e "{gate}" ]; do sleep 0.05; done\nexec "{helm}" "$@"\n'


def test_the_app_waits_and_is_then_applied(repo, cluster, tools, tmp_path, eventually):
    home, gate, helm = cluster.namespace(), tmp_path / "gate", tmp_path / "helm"
    helm.write_text(HELM.format(gate=gate, helm=tools / "helm"))
    helm.chmod(0o755)
    (tmp_path / "sitecustomize.py").write_text(IMPATIENT)
    write_chart(repo, "charts/note")
    repo.write("specs/note.yaml", helm_chart(home, "note", "../charts/note"))
    first = repo.commit()
    env = {"PYTHONPATH": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    daemon = repo.start("sync", "--interval", "0.1", env=env)

    def status():
        return (cluster.get("GitSync", repo.name) or {}).get("status", {})

    def outcomes():
        history = repo.run("history", "-n", home).stdout.splitlines()
        return [line.split()[0] for line in history if line[:1].isalpha()]

    eventually(lambda: status().get("revision") == first)
    gate.touch()
    repo.write("specs/note.yaml", helm_chart(home, "note", "../charts/note", values={"text": "slow"}))
    second = repo.commit()
    eventually(lambda: status()["attemptedRevision"] == second)
    assert condition({"status": status()}, "Ready")["reason"] == "Progressing"
    assert status()["revision"] == first and not status()["errors"] and not status()["held"]
    eventually(lambda: outcomes()[0] == "waiting")
    shown = repo.run("status")
    assert shown.returncode == 1 and "still running" in shown.output, shown

    gate.unlink()
    eventually(lambda: status()["revision"] == second)
    assert cluster.get("ConfigMap", home, "note")["data"] == {"text": "slow"}
    assert "ERROR" not in daemon.output().upper()
