import pytest
import yaml

from tests.load.reading import SITE
from tests.support.specs import config_map, document, team, website

DEPLOYMENT = "rendered/shop/deployment-store.yaml"


def files(repo):
    paths = sorted(path for path in (repo.path / "rendered").rglob("*") if path.is_file())
    return {path.relative_to(repo.path / "rendered").as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def shop(repo):
    repo.write("specs/team.yaml", team("shop"))
    repo.write("specs/site.yaml", SITE)
    return repo


def test_each_object_but_a_secret_gets_a_file_that_is_not_written_twice(shop):
    shop.write("specs/more.yaml", config_map("shop", "a"), document("v1", "Secret", "shop", "b"))
    assert shop.run("render").returncode == 0
    kinds = [
        "configmap-a",
        "deployment-store",
        "resourcequota-team",
        "rolebinding-team-edit",
        "service-store",
    ]
    assert list(files(shop)) == ["_cluster/namespace-shop.yaml", *(f"shop/{each}.yaml" for each in kinds)]
    assert yaml.safe_load(shop.read(DEPLOYMENT))["spec"]["replicas"] == 2
    assert shop.run("render").stdout == "rendered/ is up to date: 6 files.\n"
    assert "Secret" not in shop.run("render", "--stdout").stdout


def test_check_lists_what_is_stale_and_writes_nothing(shop):
    shop.run("render")
    shop.write("specs/site.yaml", website("shop", "other"))
    shop.write("specs/team.yaml", team("shop", cpu=9))
    before = files(shop)
    result = shop.run("render", "--check")
    assert (result.returncode, files(shop)) == (1, before)
    assert f"left over {DEPLOYMENT}" in result.stdout
    assert "missing   rendered/shop/deployment-other.yaml" in result.stdout
    assert "differs   rendered/shop/resourcequota-team.yaml" in result.stdout


def test_check_passes_on_a_checkout_with_crlf(shop):
    shop.write(
        "specs/script.yaml",
        config_map("shop", "a", script="one\ntwo\n"),
    )
    shop.run("render")
    shop.commit()
    shop.git("clone", "--quiet", "--config", "core.autocrlf=true", ".", "../windows")
    assert b"\r\n" in (shop.path / "../windows" / DEPLOYMENT).read_bytes()
    assert shop.run("-C", "../windows", "render", "--check").returncode == 0


def test_only_generated_files_are_deleted(shop):
    shop.write("specs/blog.yaml", website("blog", "a"))
    shop.run("render")
    mine = {
        "README.md": b"notes",
        "shop/mine.yaml": b"a: 1",
        "shop/a.yaml.bak": files(shop)["shop/service-store.yaml"],
    }
    for path, content in mine.items():
        shop.write(f"rendered/{path}", content)
    shop.remove("specs")
    shop.write("specs/.gitkeep", "")
    assert shop.run("render").returncode == 0
    assert files(shop) == mine
    assert not (shop.path / "rendered/blog").exists()
    assert shop.run("render", "--check").returncode == 0


@pytest.mark.parametrize("flags", [[], ["--check"], ["--stdout"]])
def test_an_error_leaves_the_folder_untouched(shop, flags):
    shop.run("render")
    before = files(shop)
    shop.write("specs/site.yaml", website("shop", "new"), website("shop", "bad", replicas=99))
    result = shop.run("render", *flags)
    assert (result.returncode, result.stdout, files(shop)) == (1, "", before)


@pytest.mark.parametrize("link", ["rendered", "rendered/shop", DEPLOYMENT])
def test_nothing_is_written_through_a_symlink(shop, tmp_path, link):
    kept = shop.write("../outside/kept.yaml", "kept")
    (shop.path / link).parent.mkdir(parents=True, exist_ok=True)
    (shop.path / link).symlink_to(kept if link == DEPLOYMENT else kept.parent)
    result = shop.run("render")
    assert (result.returncode, f"{link} is a symlink" in result.stderr) == (2, True)
    assert [path.read_text() for path in kept.parent.iterdir()] == ["kept"]
    assert not (shop.path / "rendered/_cluster").exists()


def test_each_cluster_has_a_folder_that_goes_with_it(shop):
    def folders():
        return {path.split("/")[0] for path in files(shop)}

    shop.run("render")
    shop.settings(clusters={"prod": {}, "staging": {}})
    shop.run("render")
    assert folders() == {"prod", "staging"}
    assert shop.run("render", "--stdout").returncode == 2
    shop.settings(clusters={"prod": {}})
    shop.run("render", "--cluster", "prod")
    assert folders() == {"prod", "staging"}
    shop.run("render")
    assert folders() == {"prod"}


def test_kubectl_applies_the_printed_stream_in_one_go(repo, cluster):
    name = cluster.unique("shop")
    role = document("rbac.authorization.k8s.io/v1", "Role", name, "system:reader")
    repo.write(
        "specs/all.yaml", website(name, "a"), config_map(name, "a", commit="1234e56"), role, team(name)
    )
    stream = repo.run("render", "--stdout").stdout
    cluster.kubectl("apply", "--server-side", "-f", "-", input=stream)
    assert cluster.get("ConfigMap", name, "a")["data"] == {"commit": "1234e56"}
    repo.run("render")
    assert cluster.kubectl("diff", "--server-side", "-R", "-f", str(repo.path / "rendered")).stdout == ""


def test_what_kubectl_exports_renders_as_what_was_applied(repo, cluster):
    name = cluster.namespace()
    repo.write("specs/a.yaml", config_map(name, "a", mode="on"))
    stream = repo.run("render", "--stdout").stdout
    cluster.kubectl("apply", "-f", "-", input=stream)
    export = [
        "get",
        "configmaps",
        "-n",
        name,
        "--field-selector=metadata.name=a",
        "--show-managed-fields",
        "-oyaml",
    ]
    repo.write("specs/a.yaml", cluster.kubectl(*export).stdout)
    assert "managedFields" in repo.read("specs/a.yaml")
    assert repo.run("render", "--stdout").stdout == stream


def test_rendering_loads_no_heavy_library(shop):
    result = shop.run("render", "--stdout", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "yaml" in loaded
    assert not loaded & {"rich", "jsonpatch", "difflib", "aiohttp", "gitops_ctl.kube"}
