"""Small charts and kustomizations, and the real programs' own output to compare with."""

import subprocess
from base64 import b64decode

import yaml
from deepdiff import DeepDiff

from gitops_ctl.yamlio.writer import dump
from tests.support.specs import document

MAP = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  text: {{ .Values.text | quote }}
"""
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/web:1.0
"""
# A password that also stands inside a file, and a checksum that rolls the pods when the Secret changes.
PASSWORD = {
    "secret": """\
{{- $password := .Values.password | default (randAlphaNum 16) }}
apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  password: {{ $password | quote }}
  app.ini: |
    level = {{ .Values.level | default "info" }}
    url = postgres://app:{{ $password }}@db/shop
""",
    "web": DEPLOYMENT.replace(
        "      labels: {app: web}\n",
        "      labels: {app: web}\n      annotations:\n"
        '        checksum/secret: {{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}\n',
    ),
}


def write_chart(repo, folder, templates=None, values=None, **fields):
    name = folder.rpartition("/")[2]
    repo.write(f"{folder}/Chart.yaml", {"apiVersion": "v2", "name": name, "version": "1.0.0", **fields})
    repo.write(f"{folder}/values.yaml", values or {"text": "default"})
    for template, text in ({"map": MAP} if templates is None else templates).items():
        repo.write(f"{folder}/templates/{template}.yaml", text)


def helm_chart(namespace, name, chart, **spec):
    return document("gitops-ctl.dev/v1alpha1", "HelmChart", namespace, name, spec={"chart": chart, **spec})


def write_kustomization(repo, folder, **fields):
    repo.write(f"{folder}/kustomization.yaml", fields)


def program(repo, *command, input=None):
    done = subprocess.run(list(map(str, command)), cwd=repo.path, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def encrypted(repo, recipient, obj, fields="^(data|stringData)$"):
    options = ["--age", recipient, "--encrypted-regex", fields, "--filename-override", "secret.yaml"]
    return program(repo, "sops", "encrypt", *options, input=dump([obj]))


def differences(snapshot, printed, namespace=None):
    """Between the documents and what a program printed, in which `namespace` is the default."""
    theirs = {}
    for obj in filter(None, yaml.safe_load_all(printed)):
        if namespace and obj["kind"] != "CustomResourceDefinition":
            obj["metadata"].setdefault("namespace", namespace)
        theirs[obj["kind"], obj["metadata"]["name"]] = obj
    assert theirs
    return DeepDiff(theirs, {(key.kind, key.name): each.body for key, each in snapshot.documents.items()})


def named(snapshot, name, kind="ConfigMap"):
    (found,) = (each for key, each in snapshot.documents.items() if (key.kind, key.name) == (kind, name))
    return found


def text_of(secret, key):
    return b64decode(secret["data"][key]).decode()
