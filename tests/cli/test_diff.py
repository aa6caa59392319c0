"""`diff --base`, on real Git repos."""

import os
import subprocess
import sys

import pytest

from tests.support.specs import binding, config_map, document, profile, release, target, team, website

KEEP = {"gitops-ctl.dev/prune": "false"}
SHOP = [team("shop"), website("shop", "site", image="site:1")]
CLAIM = document("v1", "PersistentVolumeClaim", "shop", "data", spec={})


@pytest.fixture
def diff(repo):
    """Commits the first specs, leaves the second in the working tree, and gives the JSON report."""

    def diff(before, after, **settings):
        repo.write("specs/all.yaml", before)
        repo.commit()
        repo.write("specs/all.yaml", after)
        repo.settings(**settings)
        return report(repo)

    return diff


def report(repo, *args):
    done = repo.run("diff", "-o", "json", *args)
    assert done.stdout, done
    assert done.returncode == done.json()["differs"]
    (cluster,) = done.json()["clusters"]
    return cluster


def actions(report):
    return {f"{each['kind']}/{each['name']}": each["action"] for each in report["changes"]}


def found(report, topic, field="message"):
    return {each["subject"]: each[field] for each in report["findings"] if each["topic"] == topic}


def test_the_text_leads_with_the_summary_and_the_dangers(repo):
    repo.write("specs/all.yaml", SHOP, config_map("shop", "old"))
    repo.commit()
    repo.write("specs/all.yaml", team("shop"), website("shop", "site", image="site:2"))
    done = repo.run("diff")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "Against HEAD: 2 to change, 1 to delete",
        "",
        "Deleted",
        "  ! ConfigMap/shop/old",
        "",
        "Pods roll",
        "  ! Deployment/shop/site: site:1 → site:2",
        "",
        "Change Deployment/shop/site",
        "  - spec.template.spec.containers[web].image: site:1",
        "  + spec.template.spec.containers[web].image: site:2",
        "",
        "Change Website/shop/site",
        "  - spec.image: site:1",
        "  + spec.image: site:2",
    ]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_declines(repo, no_color, coloured):
    repo.write("specs/all.yaml", config_map("shop", "new", key="value"))
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stdout:
        command = [sys.executable, "-m", "gitops_ctl", "-C", repo.path, "diff"]
        assert subprocess.run(command, stdout=stdout, env=os.environ | {"NO_COLOR": no_color}).returncode == 1
        assert (b"\x1b[" in shown.read(4096)) is coloured


def test_other_spellings_and_a_moved_file_are_no_difference(repo):
    repo.write("specs/a.yaml", team("shop", cpu=0.5, memory="1024Mi"), website("shop", "site"))
    repo.commit()
    repo.remove("specs/a.yaml")
    repo.write("specs/b.yaml", website("shop", "site", replicas=1), team("shop", cpu="500m", memory="1Gi"))
    done = repo.run("diff")
    assert (done.returncode, done.stdout) == (0, "Against HEAD: no changes\n")


def test_specs_that_render_to_nothing_and_new_approvals_are_shown(diff):
    after = [team("shop", annotations=KEEP), SHOP[1], release("shop", "v1")]
    result = diff(SHOP, after, prune={"allow": ["Namespace/old"]})
    assert actions(result) == {"TeamNamespace/shop": "configured", "Release/v1": "created"}
    assert list(found(result, "approval")) == ["Namespace/old"]


def test_only_the_site_that_reads_a_config_map_rolls(diff):
    reader = website("shop", "reader", envFrom=[{"configMapRef": {"name": "settings"}}])
    result = diff(*([*SHOP, reader, config_map("shop", "settings", key=value)] for value in "ab"))
    assert found(result, "rolls") == {"Deployment/shop/reader": "a ConfigMap or Secret that it reads changes"}


def test_a_new_group_is_a_change_of_access(diff):
    result = diff([team("shop")], [team("shop", group="everyone")])
    assert [each["message"] for each in result["findings"]] == [
        "Group/everyone gains ClusterRole/edit",
        "Group/shop loses ClusterRole/edit",
    ]


def test_a_promotion_that_changes_the_port_is_flagged(diff):
    new = release("shop", "v2", template={"image": "site:2", "port": 9000})
    shared = [team("shop"), release("shop", "v1"), new, target("shop", "prod")]
    result = diff(*([*shared, profile("shop", "all", version)] for version in ("v1", "v2")))
    assert found(result, "immutable") == {
        "Website/shop/site": "spec.port cannot change, so sync will refuse this"
    }


def test_removing_a_team_may_be_held(diff):
    result = diff([*SHOP, team("other")], [team("other")])
    assert found(result, "may_be_held", "approval") == dict.fromkeys(
        ("Namespace/shop", "TeamNamespace/shop"), "Namespace/shop"
    )
    assert "Deployment/shop/site" in found(result, "deleted")


def test_a_volume_holds_its_namespace_until_that_is_approved(repo, diff):
    result = diff([*SHOP, CLAIM, team("other")], [team("other")])
    assert set(actions(result).values()) == {"held"}
    assert found(result, "held")["Namespace/shop"] == "it holds PersistentVolumeClaim/shop/data"
    repo.settings(prune={"allow": [found(result, "held", "approval")["Namespace/shop"]]})
    result = report(repo)
    assert set(actions(result).values()) == {"pruned"}
    assert not found(result, "may_be_held")


def test_a_crd_may_be_held_and_is_while_an_instance_is_declared(repo, diff):
    spec = {"group": "example.com", "names": {"kind": "Gadget"}, "scope": "Namespaced"}
    crd = document(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", None, "gadgets.example.com", spec=spec
    )
    gadget = document("example.com/v1", "Gadget", "shop", "one")
    subject = "CustomResourceDefinition/gadgets.example.com"
    assert list(found(diff([*SHOP, crd, gadget], [*SHOP, gadget]), "held")) == [subject]
    repo.write("specs/all.yaml", SHOP)
    assert list(found(report(repo), "may_be_held")) == [subject, "Gadget/shop/one"]


def test_a_mass_deletion_is_held_with_its_children(diff):
    result = diff([*SHOP, *(website("shop", f"s{number}") for number in range(11))], SHOP)
    assert (result["summary"]["held"], result["summary"]["pruned"]) == (33, 0)
    assert found(result, "held")["Website/shop/s0"] == "this would delete 11 of 13 declared objects"


def test_prune_false_orphans_a_spec_and_its_descendants(diff):
    shared = [team("shop"), release("shop", "v1"), target("shop", "prod")]
    result = diff([*shared, binding("shop", "b", "v1", "prod", annotations=KEEP)], shared)
    names = ("ReleaseBinding/b", "Website/site", "Deployment/site", "Service/site")
    assert actions(result) == dict.fromkeys(names, "orphaned")


def test_no_approval_deletes_a_namespace_around_an_orphan(diff):
    before = [team("other"), team("shop"), website("shop", "site", annotations=KEEP)]
    result = diff(before, [team("other")], prune={"allow": ["Namespace/shop"]})
    assert found(result, "held")["Namespace/shop"] == (
        "Website/shop/site would go with it, and it must not be pruned"
    )
    assert found(result, "held", "approval")["Namespace/shop"] == ""


def test_it_says_what_waits_for_what_and_how_a_release_rolls_out(repo, diff):
    def specs(version):
        pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": f"a:{version}"}]}
        hook = {"argocd.argoproj.io/hook": "PostSync"}
        after_job = {"gitops-ctl.dev/depends-on": "Job/migrate"}
        rollout = {"steps": [{"matchLabels": {"ring": "canary"}}], "soak": "5m"}
        return [
            document("batch/v1", "Job", "shop", "migrate", spec={"template": {"spec": pod}}),
            document(
                "batch/v1",
                "Job",
                "shop",
                "smoke",
                annotations=hook,
                spec={"template": {"spec": pod | {"containers": [{"name": "a", "image": "a:1"}]}}},
            ),
            website("shop", "web", image=f"a:{version}", annotations=after_job),
            *(release("shop", f"v{number}", image=f"a:{number}") for number in (1, 2)),
            target("shop", "first", labels={"ring": "canary"}, nameSuffix="-a"),
            target("shop", "rest"),
            profile("shop", "all", f"v{version}", rollout=rollout),
        ]

    result = diff(specs(1), specs(2))
    assert not found(result, "immutable")
    assert {
        (each["subject"], each["message"]) for each in result["findings"] if each["topic"] == "order"
    } == {
        ("Job/shop/migrate", "it runs again"),
        ("Job/shop/smoke", "this hook runs, because specs changes"),
        ("Website/shop/web", "it waits for Job/shop/migrate"),
        ("Profile/shop/all", "step 1 of 2 takes v2 to first"),
        ("Profile/shop/all", "step 2 of 2 takes v2 to rest, after a soak of 5m"),
    }


def test_a_release_that_is_edited_in_place_shows_its_rollout(diff):
    def specs(image):
        return [
            release("shop", "web", image=image),
            target("shop", "first", labels={"ring": "canary"}, nameSuffix="-a"),
            target("shop", "rest"),
            profile("shop", "all", "web", rollout={"steps": [{"matchLabels": {"ring": "canary"}}]}),
        ]

    findings = diff(specs("a:1"), specs("a:2"))["findings"]
    assert [each["message"] for each in findings if each["topic"] == "order"] == [
        "step 1 of 2 takes web to first",
        "step 2 of 2 takes web to rest",
    ]


def test_an_edited_sops_secret_shows_the_key_that_changed(repo, tools, tmp_path, monkeypatch):
    def run(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(key := tmp_path / "key"))
    run("age-keygen", "-o", key)
    secret = document("v1", "Secret", "shop", "db", stringData={"user": "hunter1", "password": "hunter2"})
    file = repo.write("specs/db.yaml", secret)
    run(
        "sops",
        "encrypt",
        "-i",
        "--age",
        run("age-keygen", "-y", key),
        "--encrypted-regex",
        "^stringData$",
        file,
    )
    repo.commit()
    run("sops", "set", file, '["stringData"]["password"]', '"hunter3"')
    key.unlink()
    assert report(repo)["changes"][0]["fields"] == [
        {"path": "data.password", "before": "***", "after": "***"}
    ]


def test_every_cluster_is_compared_unless_one_is_named(repo):
    scale = {
        "target": {"kind": "Website"},
        "patch": [{"op": "replace", "path": "/spec/replicas", "value": 3}],
    }
    repo.write("specs/all.yaml", SHOP)
    repo.commit()
    repo.settings(clusters={"staging": {}, "prod": {"patches": [scale]}, "old": {}})
    assert report(repo, "--cluster", "staging")["changes"] == []
    assert report(repo, "--cluster", "prod")["summary"]["configured"] == 2
    assert repo.run("diff", "--cluster", "typo").returncode == 2
    repo.commit()
    repo.settings(clusters={"staging": {}, "new": {}})
    text = repo.run("diff").stdout
    assert "Cluster staging, against HEAD: no changes" in text
    assert "Cluster new, against HEAD: 7 to create" in text
    assert text.count("the cluster leaves gitops.yaml") == 2


def test_a_new_name_is_flagged(diff):
    assert "to other" in found(diff(SHOP, SHOP, name="other"), "settings")["gitops.yaml"]


@pytest.mark.parametrize("base", ["no commit", "empty", "unparsable"])
def test_a_base_with_nothing_readable_makes_everything_new(repo, base):
    repo.remove("gitops.yaml")
    if base == "unparsable":
        repo.write("specs/all.yaml", "{")
    if base != "no commit":
        repo.commit()
    repo.settings()
    repo.write("specs/all.yaml", SHOP)
    assert report(repo)["summary"]["created"] == 7


def test_a_broken_base_hides_no_deletion(repo):
    repo.write("gitops.yaml", "nmae: typo")
    repo.write(
        "specs/all.yaml", team("shop"), *(website("shop", name, image="a") for name in ("site", "old"))
    )
    repo.commit()
    repo.settings()
    repo.write("specs/all.yaml", SHOP)
    result = report(repo)
    assert len(result["notes"]) == 2
    assert (actions(result)["Website/site"], actions(result)["Website/old"]) == ("configured", "pruned")


@pytest.mark.parametrize("broken", ["gitops.yaml", "specs/all.yaml"])
def test_an_invalid_working_tree_is_an_error(repo, broken):
    repo.write("specs/all.yaml", SHOP)
    repo.commit()
    repo.write(broken, "a: [")
    done = repo.run("diff")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"{broken}:")


def test_a_shallow_clone_is_told_what_to_fetch(repo, cli, tmp_path):
    repo.write("specs/all.yaml", SHOP)
    first = repo.commit()
    repo.commit()
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    done = cli("diff", "--base", first, cwd=tmp_path / "shallow")
    assert done.returncode == 2
    assert "git fetch" in done.stderr


@pytest.mark.parametrize(
    "arguments", [("--base", "nowhere"), ("--base", ""), ("--live", "--base", "HEAD"), ("--adopt",)]
)
def test_a_bad_argument_is_an_error(repo, arguments):
    repo.write("specs/all.yaml", SHOP)
    repo.commit()
    done = repo.run("diff", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr
