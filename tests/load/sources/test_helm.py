"""HelmCharts, rendered by the real helm."""

import threading

import pytest

from gitops_ctl.load.loader import Loader
from gitops_ctl.load.sources import memo, programs
from gitops_ctl.model.identity import Key
from gitops_ctl.yamlio.writer import dump
from tests.load.reading import VersionedTree, errors, load, names
from tests.load.sources.making import (
    MAP,
    PASSWORD,
    differences,
    encrypted,
    helm_chart,
    named,
    program,
    text_of,
    write_chart,
)
from tests.support.specs import config_map, document
from tests.support.waiting import eventually

NOTE = Key("", "ConfigMap", "shop", "note")
CRD = document(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    None,
    "probes.example.com",
    spec={
        "group": "example.com",
        "names": {"kind": "Probe", "plural": "probes"},
        "scope": "Cluster",
        "versions": [{"name": "v1", "served": True, "storage": True}],
    },
)


def showing(expression):
    return {"map": MAP.replace(".Values.text", expression)}


@pytest.fixture
def note(repo):
    write_chart(repo, "charts/note")
    repo.write("specs/note.yaml", helm_chart("shop", "note", "../charts/note"))
    return repo


def test_helm_create_gives_what_helm_template_gives_without_its_test(repo):
    program(repo, "helm", "create", "web")
    repo.write("web/crds/probes.yaml", CRD)
    repo.write("specs/one.values.yaml", {"replicaCount": 2, "image": {"tag": "1.0", "pullPolicy": "Never"}})
    repo.write("specs/two.values.yaml", {"image": {"tag": "2.0"}, "service": {"port": 81}})
    repo.write("inline.yaml", inline := {"service": {"port": 8080}, "serviceAccount": {"automount": None}})
    files = ["one.values.yaml", "two.values.yaml"]
    repo.write("specs/web.yaml", helm_chart("shop", "store", "../web", valuesFiles=files, values=inline))
    values = [f"--values={path}" for path in (*(f"specs/{each}" for each in files), "inline.yaml")]
    printed = program(
        repo, "helm", "template", "store", "web", "-n=shop", "--include-crds", "--skip-tests", *values
    )
    snapshot = load(repo)
    assert differences(snapshot, printed, "shop") == {}
    (note,) = snapshot.diagnostics
    assert (note.severity, note.position.file) == ("note", "web/templates/tests/test-connection.yaml")
    assert named(snapshot, "store-web", "Service").source == "HelmChart/shop/store"


def test_a_chart_at_an_apps_path_is_a_release_with_its_dependencies_and_can_be_patched(repo):
    write_chart(repo, "charts/lib", {"map": MAP.replace("{{ .Release.Name }}", "lib")})
    dependency = {"name": "lib", "version": "1.0.0", "repository": "file://../lib"}
    write_chart(repo, "charts/note", dependencies=[dependency])
    add = {"op": "add", "path": "/spec/values", "value": {"lib": {"text": "patched"}}}
    entry = {"path": "charts/note", "namespace": "shop"}
    repo.settings(specs=[entry], patches=[{"target": {"kind": "HelmChart"}, "patch": [add]}])
    snapshot = load(repo)
    assert snapshot.diagnostics == []
    texts = {str(key): each.body["data"]["text"] for key, each in snapshot.documents.items()}
    assert texts == {"ConfigMap/shop/note": "default", "ConfigMap/shop/lib": "patched"}
    repo.settings(specs=["charts/note"])
    assert "this chart has no namespace" in errors(load(repo))[0]
    repo.settings(specs=["charts"])
    assert [each.message for each in load(repo).diagnostics] == ["no HelmChart uses this chart"] * 2


def test_a_chart_sees_the_repos_kubernetes_version_and_crds(note, runs):
    asks = '(print .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "example.com/v1/Probe"))'
    write_chart(note, "charts/note", showing(asks))
    note.settings(kubernetesVersion="1.31", specs=["specs", "operator"])
    note.write("operator/.gitkeep", "")
    assert named(load(note), "note").body["data"] == {"text": "31false"}

    write_chart(note, "charts/operator", {})
    note.write("charts/operator/crds/probes.yaml", CRD)
    note.write("operator/chart.yaml", helm_chart("ops", "operator", "../charts/operator"))
    loader = Loader()
    assert named(loader.load(VersionedTree(note)), "note").body["data"] == {"text": "31true"}
    runs.clear()
    note.write("specs/crd.yaml", CRD | {"metadata": {"name": "b"}, "spec": CRD["spec"] | {"group": "b.org"}})
    assert (errors(loader.load(VersionedTree(note))), runs) == ([], [])

    note.write("charts/operator/templates/a.yaml", "{{ broken")
    assert loader.load(VersionedTree(note)).may_hide(NOTE, "specs")


def test_a_commit_renders_only_the_release_that_it_changes(note, runs):
    note.write("specs/other.yaml", helm_chart("shop", "other", "../charts/note"))
    loader = Loader()
    before = loader.load(VersionedTree(note))
    runs.clear()
    note.write("specs/other.yaml", helm_chart("shop", "other", "../charts/note", values={"text": "new"}))
    after = loader.load(tree := VersionedTree(note))
    assert (runs, tree.reads) == (["helm template other"], ["specs/other.yaml"])
    assert after.documents[NOTE] is before.documents[NOTE]
    assert Loader().load(VersionedTree(note)).objects == after.objects
    assert len(runs) == 1


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        (
            "charts/note/templates/map.yaml",
            "a: b\n{{ .Values.a.b }}",
            "charts/note/templates/map.yaml:2:1: helm",
        ),
        (
            "charts/note/templates/map.yaml",
            "kind: ConfigMap",
            "charts/note/templates/map.yaml:1:1: `apiVersion`",
        ),
        (
            "specs/note.yaml",
            helm_chart("shop", "note", "note"),
            "note.yaml:7:10: found no Chart.yaml in `specs/note`",
        ),
        ("specs/note.yaml", helm_chart("shop", "note", "../../x"), "outside the repo"),
        ("specs/note.yaml", helm_chart("shop", "note", "a", valuesFiles=["/etc/hosts"]), "outside the repo"),
        ("specs/note.yaml", helm_chart("shop", "note", "a", value={}), "did you mean `values`?"),
        ("specs/note.yaml", helm_chart("shop", "note", "a", repo="https://a.example", version="^1"), "exact"),
        ("specs/again.yaml", helm_chart("shop", "note", "../charts/note"), "declared twice"),
    ],
)
def test_a_release_that_fails_yields_nothing_and_prunes_nothing(note, path, content, words):
    note.write(path, content)
    snapshot = load(note)
    (error,) = errors(snapshot)
    assert words in error
    assert (snapshot.documents, snapshot.may_hide(NOTE, "specs")) == ({}, True)


def test_a_chart_reads_nothing_outside_the_repo(note, tmp_path):
    (tmp_path / "outside.json").write_text('{"required": ["only-in-the-outside-file"]}')
    note.write("charts/note/values.schema.json", {"$ref": (tmp_path / "outside.json").as_uri()})
    assert errors(load(note)) == []
    note.write("charts/note/values.schema.json", {"required": ["colour"]})
    assert "colour" in errors(load(note))[0]
    (note.path / "charts/note/link").symlink_to(tmp_path / "outside.json")
    assert errors(load(note)) == [
        "charts/note/link:1:1: cannot be read: it is a symlink that leaves the repo"
    ]


@pytest.mark.parametrize(
    ("limit", "value", "expression", "words"),
    [
        (
            "SECONDS",
            0.2,
            '""}}{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}{{ 1',
            "within",
        ),
        ("MAX_OUTPUT_BYTES", 2**20, '(repeat 2000000 "a")', "printed more than the limit"),
    ],
)
def test_a_build_past_a_limit_is_stopped_and_not_repeated_at_each_commit(
    note, monkeypatch, runs, limit, value, expression, words
):
    monkeypatch.setattr(programs, limit, value)
    write_chart(note, "charts/note", showing(expression))
    loader = Loader()
    for number in "12":
        note.write("specs/plain.yaml", config_map("shop", "plain", number=number))
        snapshot = loader.load(VersionedTree(note))
        assert words in errors(snapshot)[0]
    assert (names(snapshot.documents), len(runs)) == (["ConfigMap/shop/plain"], 1)


def test_a_missing_program_matters_only_to_a_repo_that_needs_it(note, monkeypatch):
    monkeypatch.setenv("PATH", "")
    note.write("specs/other.yaml", helm_chart("shop", "other", "../charts/note"))
    (error,) = errors(load(note))
    assert "needs the `helm` program" in error
    note.remove("specs/other.yaml")
    note.write("specs/note.yaml", config_map("shop", "note"))
    assert errors(load(note)) == []


def test_random_values_are_placeholders_that_change_only_with_something_real(
    note, cache, monkeypatch, tmp_path
):
    literal = MAP.replace("{{ .Values.text | quote }}", '"{{ `{{ now }}` }} {{ .Values.text }}"')
    job = MAP.replace("{{ .Release.Name }}", "job-{{ randAlphaNum 5 | lower }}")
    write_chart(note, "charts/note", PASSWORD | {"map": literal, "job": job}, {"text": "{{ uuidv4 }}"})
    first = load(note)
    assert first.diagnostics == []
    assert named(first, "note").body["data"] == {"text": "{{ now }} {{ uuidv4 }}"}
    assert text_of(named(first, "login", "Secret").body, "password") == "xxrandomxx"

    syncing = load(note, decrypt=True)
    assert [key.name for key, each in syncing.documents.items() if each.fresh] == [
        "login",
        "web",
        "note-random-values",
    ]
    password = text_of(named(syncing, "login", "Secret").fresh, "password")
    assert len(password) == 16
    assert not any(password.encode() in path.read_bytes() for path in (cache / "sources").iterdir())

    monkeypatch.setenv("GITOPS_CTL_CACHE_DIR", str(tmp_path / "empty"))
    assert load(note).objects == first.objects == syncing.objects
    note.write("specs/note.yaml", helm_chart("shop", "note", "../charts/note", values={"level": "debug"}))
    assert named(load(note), "web", "Deployment").body != named(first, "web", "Deployment").body


def test_encrypted_values_reach_secrets_only(note, age_recipient, cache):
    write_chart(note, "charts/note", PASSWORD | {"map": MAP})
    note.write("specs/note.yaml", helm_chart("shop", "note", "../charts/note", valuesFiles=["secret.yaml"]))
    note.write("specs/secret.yaml", encrypted(note, age_recipient, {"password": "hunter2"}, "."))
    offline, syncing = load(note), load(note, decrypt=True)
    assert offline.diagnostics == syncing.diagnostics == []
    login = named(syncing, "login", "Secret")
    assert (text_of(login.body, "password"), "hunter2" in login.secrets) == ("hunter2", True)
    assert {
        key: obj for key, obj in syncing.objects.items() if key.kind != "Secret"
    }.items() <= offline.objects.items()
    stored = b"".join(path.read_bytes() for path in (cache / "sources").iterdir())
    assert b"xxencrypted" in stored and b"hunter2" not in stored

    for expression, decrypt in ((".Values.password", False), ("(trunc 3 .Values.password)", True)):
        write_chart(note, "charts/note", showing(expression))
        (error,) = errors(load(note, decrypt=decrypt))
        assert "an encrypted value would show in data.text of ConfigMap/note" in error
    write_chart(
        note,
        "charts/note",
        {"a": '{{ if eq .Values.password "hunter2" }}{{ fail .Values.password }}{{ end }}'},
    )
    (error,) = errors(load(note, decrypt=True))
    assert "helm failed with the decrypted values" in error and "hunter2" not in error

    note.settings(specs=[{"path": "specs", "namespaces": ["shop"]}])
    assert "not encrypted for namespace shop" in errors(load(note))[0]


def test_an_encrypted_value_can_stand_beside_a_random_one(note, age_recipient):
    write_chart(note, "charts/note", PASSWORD)
    note.write("specs/note.yaml", helm_chart("shop", "note", "../charts/note", valuesFiles=["secret.yaml"]))
    note.write("specs/secret.yaml", encrypted(note, age_recipient, {"level": "hunter2"}, "."))
    snapshot = load(note, decrypt=True)
    login, web = named(snapshot, "login", "Secret"), named(snapshot, "web", "Deployment")
    assert text_of(login.body, "app.ini") == "level = hunter2\nurl = postgres://app:xxrandomxx@db/shop\n"
    assert f"hunter2\nurl = postgres://app:{text_of(login.fresh, 'password')}@" in text_of(
        login.fresh, "app.ini"
    )
    assert web.body == named(load(note), "web", "Deployment").body != web.fresh


def test_a_charts_own_encrypted_values_are_never_applied_as_ciphertext(note, age_recipient):
    secret = PASSWORD["secret"].partition("stringData")[0] + "data: {password: {{ $password | b64enc }} }"
    write_chart(note, "charts/note", {"secret": secret})
    note.write("charts/note/values.yaml", encrypted(note, age_recipient, {"password": "hunter2"}, "."))
    snapshot = load(note, decrypt=True)
    assert "would be applied as SOPS ciphertext" in errors(snapshot)[0]
    assert "Secret/shop/login" in names(snapshot.faulty)


@pytest.mark.parametrize("by_patch", [False, True])
def test_another_clusters_values_file_is_not_read_as_a_manifest(note, by_patch):
    prod = {"specs": ["prod"]}
    if by_patch:
        files = [{"op": "add", "path": "/spec/valuesFiles", "value": ["large.yaml"]}]
        prod = {"patches": [{"target": {"kind": "HelmChart"}, "patch": files}]}
    else:
        release = helm_chart("shop", "large", "../charts/note", valuesFiles=["../specs/large.yaml"])
        note.write("prod/large.yaml", release)
    note.settings(clusters={"staging": {}, "prod": prod})
    note.write("specs/large.yaml", {"text": "large"})
    for cluster in ("staging", "prod"):
        snapshot = load(note, cluster=cluster)
        assert (errors(snapshot), snapshot.unreadable_apps) == ([], {})

    note.write("specs/large.yaml", {"apiVersion": "v1", "metadata": {"name": "lost-its-kind"}})
    assert load(note, cluster="staging").unreadable_apps


def test_a_sync_goes_on_without_a_slow_build_and_takes_its_result_later(note, monkeypatch):
    loader, may_end, run = Loader(decrypt=True), threading.Event(), programs.run
    assert errors(loader.load(VersionedTree(note))) == []
    monkeypatch.setattr(memo, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(programs, "run", lambda *args: may_end.wait(20) and run(*args))
    note.write("charts/note/values.yaml", {"text": "slow"})
    note.write("specs/plain.yaml", config_map("shop", "plain"))
    for _ in range(2):
        snapshot = loader.load(VersionedTree(note))
        assert names(snapshot.documents) == ["ConfigMap/shop/plain"]
        assert snapshot.apps_being_built() == {"specs"} and snapshot.may_hide(NOTE, "specs")
    may_end.set()
    built = eventually(lambda: loader.load(VersionedTree(note)).documents.get(NOTE))
    assert built.body["data"] == {"text": "slow"}


def test_a_job_that_a_chart_prints_for_one_operation_runs_only_in_that_one(note):
    def job(name, condition="true", hook="", argument="run"):
        annotations = {"helm.sh/hook": hook} if hook else None
        pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1", "args": [argument]}]}
        obj = document(
            "batch/v1", "Job", None, name, annotations=annotations, spec={"template": {"spec": pod}}
        )
        return f"{{{{- if {condition} }}}}\n{dump([obj])}{{{{- end }}}}"

    both = "pre-install,pre-upgrade"
    templates = {
        "seed": job("seed", ".Release.IsInstall"),
        "migrate": job("migrate", ".Release.IsUpgrade", both),
        "schema": job("schema", hook=both, argument="--drop={{ .Release.IsInstall }}"),
        "plain": job("plain"),
    }
    write_chart(note, "charts/note", templates)
    snapshot = load(note)
    assert errors(snapshot) == []
    assert {
        (
            key.name.partition("-")[0],
            obj["metadata"].get("annotations", {}).get("helm.sh/hook"),
            *obj["spec"]["template"]["spec"]["containers"][0]["args"],
        )
        for key, obj in snapshot.objects.items()
        if key.kind == "Job"
    } == {
        ("seed", None, "run"),
        ("migrate", "pre-upgrade", "run"),
        ("schema", "pre-install", "--drop=true"),
        ("schema", "pre-upgrade", "--drop=false"),
        ("plain", None, "run"),
    }
