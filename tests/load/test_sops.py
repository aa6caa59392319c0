"""Secrets encrypted with the real sops and age."""

import re
import subprocess
from base64 import b64decode

import pytest

from gitops_ctl.load.loader import Loader
from gitops_ctl.model.identity import Key
from gitops_ctl.yamlio.writer import dump
from tests.load.reading import TEAMS, VersionedTree, errors, load
from tests.support.specs import config_map, document, website

LOGIN = Key("", "Secret", "shop", "login")
FOR_SHOP = {"gitops-ctl.namespace.shop": "allowed"}


def secret(name="login", **values):
    return document("v1", "Secret", "shop", name, stringData=values or {"password": "hunter2"})


@pytest.fixture
def encrypt(age_recipient, repo, home):
    def write(*objects, path="specs/shop/login.yaml", fields="^(data|stringData)$"):
        command = [
            "sops",
            "encrypt",
            "--age",
            age_recipient,
            "--encrypted-regex",
            fields,
            "--input-type",
            "yaml",
        ]
        command += ["--filename-override", path]
        repo.write(path, subprocess.check_output(command, input=dump(objects).encode(), cwd=home))
        return repo.read(path)

    return write


@pytest.mark.parametrize("path", ["specs/a.yaml", "specs/a.json"])
def test_values_come_back_exactly(repo, encrypt, path):
    texts = [
        "hunter2",
        "no",
        "y",
        "1e3",
        "08",
        "0o7",
        "1_0",
        "0b-1",
        "~",
        "",
        "<<",
        " é😀\n\tx\n\n",
        "a\r\nb",
        "\x85",
    ]
    values = {f"k{index}": text for index, text in enumerate(texts)}
    text = encrypt(secret(**values), path=path)
    repo.write(path, text.replace("\n", "\r\n").encode("utf-8-sig"))
    snapshot = load(repo, decrypt=True)
    assert snapshot.diagnostics == []
    login = snapshot.documents[LOGIN]
    assert {name: b64decode(value).decode() for name, value in login.body["data"].items()} == values
    assert {"hunter2", "aHVudGVyMg=="} <= set(login.secrets)
    assert "sops" not in login.body


def test_offline_needs_no_sops_and_renders_the_same_sites(repo, encrypt, monkeypatch):
    repo.write("specs/site.yaml", website("shop", "store", envFrom=[{"secretRef": {"name": "login"}}]))
    deployment = Key("apps", "Deployment", "shop", "store")
    encrypt(secret(password="earlier"))
    earlier = load(repo).objects[deployment]
    encrypt(secret(), secret("second"))
    live = load(repo, decrypt=True)
    monkeypatch.setenv("PATH", "")
    offline = load(repo)
    assert (offline.diagnostics, offline.documents.keys()) == ([], live.documents.keys())
    assert offline.objects[deployment] == live.objects[deployment] != earlier
    assert offline.documents[LOGIN].ciphertext == live.documents[LOGIN].ciphertext != ""
    assert "install sops" in errors(load(repo, decrypt=True))[0]


def test_a_failed_decryption_stops_its_team_and_is_tried_again(repo, encrypt, monkeypatch):
    repo.settings(specs=TEAMS[:2])
    encrypt(secret(password="hunter2", **FOR_SHOP), secret("second"))
    loader = Loader(decrypt=True)
    with monkeypatch.context() as patch:
        patch.delenv("SOPS_AGE_KEY_FILE")
        locked = loader.load(VersionedTree(repo))
    (error,) = errors(locked)
    assert "SOPS_AGE_KEY_FILE" in error
    assert (locked.documents, list(locked.unreadable_apps.values())) == ({}, [frozenset({"shop"})])
    opened = loader.load(VersionedTree(repo))
    assert (len(opened.documents), opened.unreadable_apps) == (2, {})
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    assert loader.load(VersionedTree(repo)).documents[LOGIN] is opened.documents[LOGIN]


def test_a_secret_copied_to_another_namespace_does_not_open(repo, encrypt):
    repo.write("specs/shop/login.yaml", encrypt(secret()).replace("namespace: shop", "namespace: blog"))
    assert "changed after it was encrypted" in errors(load(repo, decrypt=True))[0]


def test_a_teams_file_opens_only_in_the_namespace_that_it_is_marked_for(repo, encrypt):
    repo.settings(specs=TEAMS)
    text = encrypt(secret(password="hunter2", **FOR_SHOP))
    # The MAC still holds for this copy: it has the same values, in the same order.
    copy = text.replace("    namespace: shop", "    labels: {was: shop}")
    marker = re.search(r"gitops-ctl.namespace.shop: (.*)", text)
    repo.write("specs/blog/copy.yaml", copy)
    assert (
        subprocess.run(
            ["sops", "decrypt", repo.path / "specs/blog/copy.yaml"], capture_output=True
        ).returncode
        == 0
    )
    for forged, offline, words in (
        (copy, True, "not encrypted for namespace blog, only for shop"),
        (
            copy.replace(marker[0], "gitops-ctl.namespace.blog: allowed"),
            True,
            "not encrypted for namespace blog",
        ),
        (copy.replace("namespace.shop", "namespace.blog"), False, "cannot decrypt"),
    ):
        repo.write("specs/blog/copy.yaml", forged)
        assert bool(errors(load(repo))) == offline
        snapshot = load(repo, decrypt=True)
        (error,) = errors(snapshot)
        assert (error.startswith("specs/blog/copy.yaml"), words in error) == (True, True)
        assert {key: each.body["data"] for key, each in snapshot.documents.items()} == {
            LOGIN: {"password": "aHVudGVyMg=="}
        }


def test_a_marker_that_sops_did_not_authenticate_is_refused(repo, encrypt):
    repo.settings(specs=TEAMS[:2])
    lookalike = {"gitops-ctl.namespace.shop": "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]"}
    encrypt(secret(password="hunter2", **lookalike), fields="^password$")
    assert "marker was not encrypted" in errors(load(repo, decrypt=True))[0]


def test_a_teams_file_without_a_marker_is_upgraded_by_one_command(repo, encrypt):
    encrypt(secret())
    before = load(repo, decrypt=True).documents[LOGIN]
    repo.settings(specs=TEAMS[:2])
    assert "add `gitops-ctl.namespace.shop: allowed` under `stringData`" in errors(load(repo))[0]
    marker = '["stringData"]["gitops-ctl.namespace.shop"]'
    subprocess.run(["sops", "set", repo.path / "specs/shop/login.yaml", marker, '"allowed"'], check=True)
    after = load(repo, decrypt=True).documents[LOGIN]
    assert (after.body, after.content) == (before.body, before.content)


def test_an_error_in_the_plain_text_does_not_show_it(repo, encrypt):
    encrypt(document("v1", "Secret", "shop", "login", data={"password": "hunter2!"}))
    snapshot = load(repo, decrypt=True)
    assert "must be base64" in errors(snapshot)[0]
    assert "hunter2" not in repr(snapshot.diagnostics)


@pytest.mark.parametrize(
    ("obj", "fields", "words"),
    [
        (secret(), ".*", "encrypted_regex"),
        ({**secret(), "type": "Opaque"}, "^(stringData|type)$", "encrypted_regex"),
        (secret(pin=1234), "^stringData$", "quote it"),
        (config_map("shop", "a", password="hunter2"), "^data$", "only a Secret"),
    ],
)
def test_what_could_not_be_applied_safely_is_refused_offline(repo, encrypt, obj, fields, words):
    encrypt(obj, fields=fields)
    snapshot = load(repo)
    assert (words in errors(snapshot)[0], snapshot.documents) == (True, {})


def test_ciphertext_is_never_applied_as_a_value(repo, encrypt):
    repo.write("specs/shop/login.yaml", encrypt(secret()).partition("sops:")[0])
    assert "no `sops` section" in errors(load(repo, decrypt=True))[0]


@pytest.mark.parametrize("keys", ["hc_vault: [{key_name: a}]", "key_groups: [{azure_kv: [{name: a}]}]"])
def test_a_file_cannot_send_sops_to_a_server(repo, encrypt, keys):
    repo.write("specs/shop/login.yaml", f"{encrypt(secret())}    {keys}\n")
    assert "not supported" in errors(load(repo, decrypt=True))[0]
