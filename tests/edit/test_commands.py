"""`set-image`, `promote` and `versions`, as CI runs them."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import specs

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "specs/shop"
NGINX = "nginxinc/nginx-unprivileged"
SITE = "registry.example.com/site"


@pytest.fixture
def shop(repo):
    for name in ("team.yaml", "storefront.yaml", "storefront-settings.yaml"):
        repo.write(f"specs/{name}", (EXAMPLE / name).read_text())
    shutil.copytree(EXAMPLE / "checkout", repo.path / "specs/checkout")
    repo.run("render")
    repo.commit()
    return repo


def succeeds(repo, *args):
    done = repo.run(*args)
    assert done.returncode == 0, done
    return done


def running(repo):
    return {
        ":".join(filter(None, [each["cluster"], each["workload"].split("/")[-1]])): each["images"][0].split(
            ":"
        )[1]
        for each in succeeds(repo, "versions", "-o", "json").json()
    }


def test_a_bump_reaches_staging_alone_and_a_promotion_takes_it_to_prod(shop):
    before, releases = running(shop), shop.read("specs/checkout/releases.yaml")
    for tag in ("1.28.0", "1.29.0"):
        prod = running(shop)["checkout-eu"]
        bumped = succeeds(shop, "set-image", f"{NGINX}:{tag}", "specs/checkout/staging.yaml")
        assert f"→ {NGINX}:{tag}" in bumped.stdout and "checkout-eu" not in bumped.stdout, bumped
        assert running(shop) == before | {"checkout-staging": tag, "checkout-eu": prod, "checkout-us": prod}
        assert shop.read("specs/checkout/releases.yaml").startswith(releases)
        shop.commit()

        succeeds(shop, "promote", "checkout-staging", "Profile/shop/checkout-prod")
        assert running(shop)["checkout-us"] == tag
        assert shop.git("diff", "--numstat", "specs") == "1\t1\tspecs/checkout/prod.yaml"
        succeeds(shop, "render", "--check")
        shop.commit()

    assert (
        "Nothing to change"
        in succeeds(shop, "set-image", f"{NGINX}:1.29.0", "specs/checkout/staging.yaml").stdout
    )
    succeeds(shop, "set-image", f"{NGINX}:1.28.0", "specs/checkout/staging.yaml")
    assert shop.git("diff", "--name-only", "specs") == "specs/checkout/staging.yaml"
    table = [line.split() for line in succeeds(shop, "versions").stdout.splitlines()]
    assert table[0] == ["WORKLOAD", "TARGET", "RELEASE", "IMAGE"]
    assert ["Website/shop/checkout-staging", "staging", "checkout-1-28-0", f"{NGINX}:1.28.0"] in table


def test_without_a_path_every_manifest_changes_and_other_files_are_only_reported(shop):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": f"docker.io/{NGINX}:1.0"}]}
    shop.write(
        "specs/job.json", specs.document("batch/v1", "Job", "other", "job", spec={"template": {"spec": pod}})
    )
    shop.write("compose.yaml", compose := f"services:\n  web:\n    image: {NGINX}:1.0\n")
    (shop.path / "specs/storefront.yaml").chmod(0o600)
    done = succeeds(shop, "set-image", f"{NGINX}:2.0")
    assert set(running(shop).values()) == {"2.0"} and "job" in running(shop)
    assert shop.read("compose.yaml") == compose and "compose.yaml:3:12" in done.stderr, done
    assert (shop.path / "specs/storefront.yaml").stat().st_mode & 0o777 == 0o600


def test_a_refused_edit_leaves_every_file_as_it_was(shop):
    shop.write("specs/other.yaml", specs.release("shop", "other", "other"))
    shop.commit()
    for arguments, complaint in [
        (["set-image", f"{NGINX}:latest"], "the edit was undone"),
        (["set-image", NGINX], "has no version"),
        (["set-image", f"{NGINX}:"], "IMAGE must be"),
        (["set-image", "https://me:hunter2@example.com/a:1"], "IMAGE must be"),
        (["set-image", "nginx:2"], "found no use of nginx"),
        (["set-image", f"{NGINX}:2", "specs/storefront.yaml", "spesc"], "spesc does not exist"),
        (["set-image", f"{NGINX}:2", ".."], "outside the repo"),
        (["set-image", f"{NGINX}:2", "rendered/shop"], "is generated"),
        (
            ["promote", "checkout-staging", "Profile/shop/checkout-prd"],
            "did you mean Profile/shop/checkout-prod?",
        ),
        (["promote", "checkout-staging", "eu:checkout-prod"], "did you mean Profile/shop/checkout-prod?"),
        (["promote", "Release/shop/other", "checkout-prod"], "is a version of other"),
    ]:
        done = shop.run(*arguments)
        assert done.returncode == 2 and complaint in done.stderr and "hunter2" not in done.output, done
        assert not shop.git("status", "--porcelain")


def test_a_promotion_between_clusters_changes_only_the_cluster_that_it_names(repo):
    def on(release):
        patch = [{"op": "replace", "path": "/spec/releaseRef/name", "value": release}]
        return {"target": {"kind": "ReleaseBinding"}, "patch": patch}

    clusters = {
        "test": {"specs": ["test"], "patches": [on("v2")]},
        "eu": {"patches": [on("v1")]},
        "us": {},
        "ap": {},
    }
    repo.settings(clusters=clusters)
    releases = [specs.release("shop", f"v{n}", image=f"{SITE}:{n}") for n in (1, 2, 3)]
    shared = [specs.team("shop"), specs.target("shop", "here"), specs.binding("shop", "site", "v1", "here")]
    repo.write("specs/all.yaml", shared, releases[:2])
    repo.write("test/next.yaml", releases[2])

    succeeds(repo, "promote", "test:ReleaseBinding/shop/site", "eu:ReleaseBinding/shop/site")
    assert running(repo) == {"test:site": "2", "eu:site": "2", "us:site": "1", "ap:site": "1"}
    for source, destination, complaint in [
        ("test:site", "us:site", "ap:ReleaseBinding/shop/site would move too"),
        ("site", "eu:site", "run different Releases"),
        ("test:v3", "eu:site", "needs Release/shop/v3: copy it from test/next.yaml"),
    ]:
        assert complaint in repo.run("promote", source, destination).stderr
    succeeds(repo, "promote", "test:site", "site")
    assert set(running(repo).values()) == {"2"}


def test_overlays_and_charts_are_edited_where_the_value_is_written(repo, tools):
    shutil.copytree(ROOT / "specs/search", repo.path / "specs/search")
    overlay = "specs/search/frontend/prod/kustomization.yaml"
    written = repo.read(overlay)
    repo.write(overlay, f"{written}images: [{{name: {NGINX}}}]")
    assert (
        "Website/search/frontend would keep its image"
        in repo.run("set-image", f"{NGINX}:1.30", overlay).stderr
    )
    repo.write(overlay, f'{written}      - {{op: replace, path: /spec/image, value: "{NGINX}:1.29"}}\n')
    succeeds(repo, "set-image", f"{NGINX}:1.30", "specs/search/frontend/prod")
    succeeds(repo, "set-image", "memcached:2.0")
    assert "1.27.4" in repo.read("specs/search/frontend/base/site.yaml")
    assert running(repo)["cache"] == "2.0"
    assert running(repo)["frontend"] == "1.30"

    releases = [specs.release(None, f"v{n}", image=f"{SITE}:{n}") for n in (1, 2)]
    repo.write(
        "specs/base/all.yaml", releases, specs.target(None, "here"), specs.binding(None, "site", "v1", "here")
    )
    repo.write("specs/base/kustomization.yaml", {"resources": ["all.yaml"]})
    for name in ("test", "prod"):
        repo.write(f"specs/{name}/kustomization.yaml", {"namespace": name, "resources": ["../base"]})
    refused = repo.run("promote", "Release/test/v2", "ReleaseBinding/test/site")
    assert "ReleaseBinding/prod/site would move too" in refused.stderr, refused
    repo.remove("specs/prod")
    succeeds(repo, "promote", "Release/test/v2", "ReleaseBinding/test/site")
    assert running(repo)["site"] == "2"


def test_the_workflow_in_the_manual_is_valid_and_its_commands_promote_an_image(shop, tools):
    page = (ROOT / "docs/shipping.md").read_text().replace("specs/shop/", "specs/")
    workflow = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    shop.write(".github/workflows/ship.yml", workflow)
    subprocess.run([tools / "actionlint"], cwd=shop.path, check=True)
    for line in re.findall(r"^ +gitops-ctl ((?:set-image|promote) .*)", workflow, re.MULTILINE):
        succeeds(shop, *shlex.split(line.replace("$IMAGE", f"{NGINX}:1.4.0")))
    assert running(shop)["checkout-eu"] == "1.4.0"
