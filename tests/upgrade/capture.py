"""Captures what a release leaves in three repos and a cluster, for the upgrade test.

    python -m tests.upgrade.capture PATH/TO/RELEASED/gitops-ctl tests/upgrade/0.1.0

It needs sops and age-keygen on PATH. A capture is made once for each release, and never edited.
"""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from gitops_ctl.sandbox.control_plane import Sandbox
from tests.support import plain, specs
from tests.support.cluster import OUR_KINDS, Cluster
from tests.support.repo import Repo
from tests.support.specs import config_map, document
from tests.support.waiting import eventually
from tests.upgrade.stored import Capture

GROUP = "widgets.example.com"
# Owners come before what they own, so that the garbage collector finds no orphan during a restore.
KINDS = [
    "CustomResourceDefinition",
    "TeamNamespace",
    "Namespace",
    "Release",
    "Target",
    "Profile",
    "ReleaseBinding",
    "Website",
    "Widget",
    "ResourceQuota",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "Service",
    "Deployment",
    "Job",
    "GitSync",
]
NAMESPACES = {"shop", "blog", "closed", "tools", "batch", "paused"}


class Story:
    """Runs the released program as its users would."""

    def __init__(self, program, folder, cluster, recipient):
        self.repos = []
        self._program, self._folder, self._cluster, self._recipient = program, folder, cluster, recipient

    def tell(self):
        self._every_kind()
        self._mass_deletion()
        self._suspended_sync()

    def _every_kind(self):
        repo = self._repo(
            "platform",
            specs=["specs", {"path": "specs/blog", "namespaces": ["blog"]}],
            requireRendered=True,
            patches=[
                {
                    "target": {"kind": "Website", "name": "storefront"},
                    "patch": [{"op": "replace", "path": "/spec/replicas", "value": 2}],
                }
            ],
        )
        repo.write("specs/teams.yaml", specs.team("shop"), specs.team("blog"))
        repo.write("specs/closed.yaml", specs.team("closed"))
        repo.write("specs/blog/journal.yaml", specs.website(None, "journal"))
        sources = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]
        repo.write("specs/shop/storefront.yaml", specs.website("shop", "storefront", envFrom=sources))
        repo.write("specs/shop/settings.yaml", config_map("shop", "settings", CURRENCY="EUR"))
        login = document("v1", "Secret", "shop", "login", stringData={"password": "not-a-real-one"})
        repo.write("specs/shop/login.yaml", self._encrypted(login))
        repo.write("specs/shop/frozen.yaml", specs.website("shop", "frozen"))
        repo.write(
            "specs/shop/checkout.yaml",
            specs.release("shop", "checkout-v1", "checkout"),
            specs.target("shop", "eu", nameSuffix="-eu", labels={"stage": "prod"}),
            specs.target("shop", "staging", nameSuffix="-staging"),
        )
        repo.write("specs/shop/prod.yaml", specs.profile("shop", "prod", "checkout-v1", {"stage": "prod"}))
        repo.write("specs/shop/staging.yaml", specs.binding("shop", "staging", "checkout-v1", "staging"))
        repo.write("specs/tools/base.yaml", specs.namespace("tools"), plain.definition(GROUP, "Widget"))
        repo.write(
            "specs/tools/widget.yaml", document(f"{GROUP}/v1", "Widget", "tools", "one", spec={"a": 1})
        )
        repo.write("specs/tools/api.yaml", plain.deployment("tools", "api"), plain.service("tools", "api"))
        repo.write("specs/tools/migrate.yaml", plain.job("tools", "migrate", ttlSecondsAfterFinished=2))
        repo.write("specs/tools/seed.yaml", plain.job("tools", "seed"))
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        repo.write(
            "specs/tools/data.yaml", document("v1", "PersistentVolumeClaim", "tools", "data", spec=claim)
        )
        keep = {"gitops-ctl.dev/prune": "false"}
        repo.write("specs/tools/kept.yaml", document("v1", "ConfigMap", "tools", "kept", annotations=keep))
        self._sync(repo)
        eventually(lambda: self._cluster.get("Job", "tools", "migrate") is None)

        self._cluster.create(document("v1", "Secret", "closed", "by-hand", stringData={"a": "b"}))
        for path in ("specs/tools/data.yaml", "specs/tools/kept.yaml", "specs/closed.yaml"):
            repo.remove(path)
        self._sync(repo, code=1)
        self._run(repo, "suspend", "Website/shop/frozen", "--reason", "an incident")
        self._cluster.patch("Deployment", "shop", "frozen", {"spec": {"replicas": 3}}, manager="kubectl-edit")

    def _mass_deletion(self):
        repo = self._repo("batch")
        repo.write("specs/base.yaml", specs.namespace("batch"))
        repo.write("specs/queues.yaml", [config_map("batch", f"queue-{n}", size=str(n)) for n in range(12)])
        self._sync(repo)
        repo.remove("specs/queues.yaml")
        self._sync(repo, code=1)

    def _suspended_sync(self):
        repo = self._repo("paused")
        repo.write("specs/all.yaml", specs.namespace("paused"), config_map("paused", "flags", mode="git"))
        self._sync(repo)
        self._run(repo, "suspend", "--reason", "a freeze")
        self._cluster.patch(
            "ConfigMap", "paused", "flags", {"data": {"mode": "hand"}}, manager="kubectl-edit"
        )

    def _repo(self, name, **settings):
        repo = Repo(self._folder / name)
        repo.name = name
        repo.settings(**settings)
        self.repos.append(repo)
        return repo

    def _encrypted(self, secret):
        command = ["sops", "encrypt", "--age", self._recipient, "--encrypted-regex", "^(data|stringData)$"]
        command += ["--filename-override", "login.yaml"]
        return subprocess.check_output(command, input=yaml.dump(secret).encode())

    def _sync(self, repo, code=0):
        self._run(repo, "render")
        repo.commit()
        self._run(repo, "sync", "--once", code=code)

    def _run(self, repo, *args, code=0):
        env = {**os.environ, "KUBECONFIG": str(self._cluster.kubeconfig)}
        assert subprocess.run([self._program, *args], cwd=repo.path, env=env).returncode == code


def _objects(cluster):
    for kind in KINDS:
        for obj in cluster.list(kind):
            meta = obj["metadata"]
            namespace = meta["name"] if kind == "Namespace" else meta.get("namespace")
            is_wanted = obj["apiVersion"] in OUR_KINDS or namespace is None or namespace in NAMESPACES
            if is_wanted and meta["name"] != "kube-root-ca.crt":
                yield obj


def main(program, destination):
    capture = Capture(Path(destination).resolve())
    capture.folder.mkdir()
    subprocess.run(["age-keygen", "-o", capture.age_key], check=True)
    recipient = subprocess.check_output(["age-keygen", "-y", capture.age_key], text=True).strip()
    with (
        TemporaryDirectory() as scratch,
        Sandbox(Path(scratch, "sandbox")).running() as sandbox,
        closing(Cluster(sandbox)) as cluster,
    ):
        identity = {"NAME": "Test", "EMAIL": "test@example.com"}
        for role in ("AUTHOR", "COMMITTER"):
            os.environ.update({f"GIT_{role}_{field}": value for field, value in identity.items()})
        os.environ.update(HOME=scratch, GIT_CONFIG_NOSYSTEM="1", SOPS_AGE_KEY_FILE=str(capture.age_key))
        story = Story(program, Path(scratch), cluster, recipient)
        story.tell()
        for repo in story.repos:
            capture.save_repo(repo)
        capture.save_objects(_objects(cluster), scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
