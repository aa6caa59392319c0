"""Repos to measure on: teams with their sites, the same as a Helm chart, and mixed plain manifests."""

import json
import random
import re
import subprocess
from pathlib import Path

import yaml

SITES_PER_TEAM = 9

_TEAM = """\
apiVersion: platform.platform.example.com/v1alpha1
kind: TeamNamespace
metadata:
  name: {team}
spec:
  group: {team}-developers
  cpu: 8
  memory: 16Gi
"""
_SITE = """\
apiVersion: web.example.com/v1alpha1
kind: Website
metadata:
  name: {site}
  namespace: {team}
spec:
  image: {image}
  replicas: 1
"""


class Fleet:
    def __init__(self, path: Path):
        self.path = path
        self.write("gitops.yaml", "name: bench\n")
        self.git("init", "--quiet", "--initial-branch=main")

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def git(self, *args):
        settings = ["user.name=Bench", "user.email=bench@example.com", "gc.auto=0", "commit.gpgsign=false"]
        options = [part for setting in settings for part in ("-c", setting)]
        subprocess.run(["git", *options, *args], cwd=self.path, check=True)

    def commit(self, *paths):
        self.git("add", "--all", *paths)
        self.git("commit", "--quiet", "--allow-empty", "--untracked-files=no", "--message=change")

    def documents(self):
        return [path.read_text() for path in sorted((self.path / "specs").rglob("*.yaml"))]


class Sites(Fleet):
    """One spec a file, and every image different."""

    def __init__(self, path, specs, sites_per_team=SITES_PER_TEAM):
        super().__init__(path)
        self.teams = [f"team-{number:04}" for number in range(specs // (sites_per_team + 1))]
        self.images = {}
        for team in self.teams:
            self.write(f"specs/{team}/team.yaml", _TEAM.format(team=team))
            for number in range(sites_per_team):
                self.release(team, f"site-{number}", "1.0")

    def release(self, team, site, version):
        """Returns the file and the image."""
        image = self.images[team, site] = f"registry.example.com/{team}/{site}:{version}"
        name = f"specs/{team}/{site}.yaml"
        self.write(name, _SITE.format(team=team, site=site, image=image))
        return name, image

    def change_one(self):
        self.release(self.teams[0], "site-0", "2.0")

    def helm_values(self, path):
        teams = [
            {
                "name": team,
                "group": f"{team}-developers",
                "cpu": "8",
                "memory": "16Gi",
                "sites": [
                    {"name": site, "image": self.images[team, site], "replicas": 1}
                    for site in (f"site-{number}" for number in range(SITES_PER_TEAM))
                ],
            }
            for team in self.teams
        ]
        path.write_text(json.dumps({"teams": teams}))
        return path


class SmallApps(Sites):
    """Each app is a team with one site."""

    def __init__(self, path, apps):
        super().__init__(path, 2 * apps, sites_per_team=1)
        self.write("gitops.yaml", "name: bench\nspecs: [specs/*]\n")


class Mixed(Fleet):
    """Plain manifests of ten kinds and many sizes, an application a file."""

    def __init__(self, path, objects, seed=2027):
        super().__init__(path)
        self._random = random.Random(seed)
        count = 0
        while count < objects:
            namespace = f"apps-{count // 50:03}"
            documents = [_object("v1", "Namespace", None, namespace)]
            name = f"specs/{namespace}/_namespace.yaml"
            if (self.path / name).exists():
                documents = self._application(namespace, f"app-{count}")
                name = f"specs/{namespace}/app-{count}.yaml"
            self.write(name, yaml.safe_dump_all(documents))
            count += len(documents)

    def change_one(self):
        path = next(self.path.glob("specs/*/app-*.yaml"))
        path.write_text(path.read_text().replace(":1.0", ":2.0"))

    def _application(self, namespace, name):
        pick = self._random

        def make(api_version, kind, **fields):
            return _object(api_version, kind, namespace, name, **fields)

        labels = {"app": name}
        container = {
            "name": "main",
            "image": f"registry.example.com/{name}:1.0",
            "env": [{"name": f"V{n}", "value": str(pick.random())} for n in range(pick.randint(1, 30))],
            "envFrom": [{"configMapRef": {"name": name}}],
            "resources": {"requests": {"cpu": "0.1", "memory": "1024Mi"}},
            "ports": [{"containerPort": 8080}],
        }
        pod = {
            "metadata": {"labels": labels},
            "spec": {"serviceAccountName": name, "containers": [container]},
        }
        workload = {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}
        job = {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
        backend = {"service": {"name": name, "port": {"number": 80}}}
        rule = {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
        lines = (f"line {pick.random()}\n" * int(pick.paretovariate(1) % 200 + 1) for _ in range(5))
        optional = [
            make(
                "networking.k8s.io/v1", "Ingress", spec={"rules": [{"host": f"{name}.example.com", **rule}]}
            ),
            make("networking.k8s.io/v1", "NetworkPolicy", spec={"podSelector": {"matchLabels": labels}}),
            make("batch/v1", "CronJob", spec={"schedule": "0 3 * * *", "jobTemplate": {"spec": job}}),
            make(
                "rbac.authorization.k8s.io/v1",
                "Role",
                rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}],
            ),
        ]
        return [
            make("v1", "ServiceAccount"),
            make("v1", "ConfigMap", data={f"file-{n}": text for n, text in enumerate(lines)}),
            make("v1", "Service", spec={"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}),
            make("apps/v1", pick.choice(["Deployment", "Deployment", "StatefulSet"]), spec=workload),
            *(each for each in optional if pick.random() < 0.5),
        ]


def _object(api_version, kind, namespace, name, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return json.loads(json.dumps({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}))


class Apps(Fleet):
    """What a fleet of sites renders to, as plain manifests in one app for each team."""

    def __init__(self, path, manifests):
        super().__init__(path)
        self.write("gitops.yaml", "name: bench\nspecs: [apps/*]\n")
        self.objects = list(filter(None, yaml.load_all(manifests, yaml.CSafeLoader)))
        self.teams = sorted({self._team(obj) for obj in self.objects})
        for obj in self.objects:
            self.write(self._file(self._team(obj), obj["kind"], obj["metadata"]["name"]), yaml.safe_dump(obj))

    def release(self, team, site, version):
        """Returns the file and the image."""
        name, image = self._file(team, "Deployment", site), f"registry.example.com/{team}/{site}:{version}"
        self.write(name, re.sub(r"image: .*", f"image: {image}", (self.path / name).read_text()))
        return name, image

    @staticmethod
    def _team(obj):
        return obj["metadata"].get("namespace", obj["metadata"]["name"])

    @staticmethod
    def _file(team, kind, name):
        return f"apps/{team}/{kind.lower()}-{name}.yaml"
