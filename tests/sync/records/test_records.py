"""What a team can read about its commits, and what it cannot read about others'."""

import json

from gitops_ctl.api.app_status import MOST_CHANGES, MOST_COMMITS, MOST_ISSUES
from tests.support import plain, specs
from tests.support.daemons import NEW_IMAGE
from tests.support.members import kubectl_as, member_of


def commit_as(repo, author, subject):
    repo.git("add", "--all")
    repo.git("commit", "--quiet", f"--author={author} <dev@example.com>", "--message", subject)
    return repo.git("rev-parse", "HEAD")


def records(cluster, namespace):
    return {each["status"]["app"]: each["status"] for each in cluster.list("AppStatus", namespace)}


def written_records(proxy):
    namespaces = {each.path.split("/")[5] for each in proxy.writes() if "/appstatuses/" in each.path}
    proxy.clear()
    return namespaces


def sync(repo, code=0):
    done = repo.run("sync", "--once")
    assert done.returncode == code, done


def test_a_member_reads_the_fate_of_each_commit_and_nothing_of_the_other_team(repo, cli, cluster, proxy):
    shop, blog = cluster.unique("shop"), cluster.unique("blog")
    repo.settings(specs=["specs", {"path": "teams/*", "namespaces": ["$folder"]}])
    repo.write("specs/teams.yaml", specs.team(shop), specs.team(blog))
    repo.write(f"teams/{shop}/site.yaml", specs.website(shop, "site"))
    repo.write(f"teams/{blog}/site.yaml", specs.website(blog, "journal"))
    first = commit_as(repo, "Pat", "Start")
    sync(repo)
    member = member_of(cluster, shop)
    proxy.clear()

    def history(*args):
        done = cli("history", "-n", shop, "--app", shop, "-o", "json", *args, env=member)
        assert done.returncode == 0, done
        return done.json()["commits"]

    # Two teams' commits are taken up in one pass. Each record names its own.
    repo.write(f"teams/{shop}/site.yaml", specs.website(shop, "site", replicas=2))
    overtaken = commit_as(repo, "Sam", "Scale")
    repo.write(f"teams/{shop}/site.yaml", specs.website(shop, "site", replicas=2, image=NEW_IMAGE))
    bump = commit_as(repo, "Sam", "Ship 2.0 \x1b[31m")
    repo.write(f"teams/{blog}/site.yaml", specs.website(blog, "journal", replicas=2))
    commit_as(repo, "Blogger", "A secret plan")
    sync(repo)
    assert written_records(proxy) == {shop, blog}
    assert [(each["revision"], each["outcome"]) for each in history()] == [
        (bump, "Applied"),
        (overtaken, "Superseded"),
        (first, "Applied"),
    ]
    assert history()[0]["changes"][0] == {
        "object": f"Website/{shop}/site",
        "action": "configured",
        "detail": f"image {NEW_IMAGE}, spec.replicas",
    }

    repo.write(f"teams/{shop}/site.yaml", "kind: Website\nspec: [unclosed\n")
    broken = commit_as(repo, "Sam", "Tidy up")
    sync(repo, code=1)
    assert written_records(proxy) == {shop}
    record = records(cluster, shop)[shop]
    assert (record["revision"], record["outcome"]) == (broken, "Failed")
    assert record["errors"][0]["position"].startswith(f"teams/{shop}/site.yaml:")
    sync(repo, code=1)
    assert written_records(proxy) == set()

    shown = cli("history", "-n", shop, env=member).stdout
    assert shown.startswith("failed") and "Sam: Tidy up" in shown and "\x1b" not in shown
    assert not any(text in json.dumps(records(cluster, shop)) for text in (blog, "Blogger", "secret"))
    assert "-n NAMESPACE" in cli("history", env=member).stderr
    assert cli("history", "-n", blog, env=member).returncode == 2
    assert f"it has {shop}" in cli("history", "-n", shop, "--app", "shpo", env=member).stderr
    for verb in (["delete"], ["label", "forged=yes"]):
        assert (
            "Forbidden"
            in kubectl_as(cluster, shop, verb[0], "appstatuses", "--all", *verb[1:], check=False).stderr
        )

    # A commit that is refused as a whole shows in the teams whose files it changes.
    repo.git("revert", "--no-edit", broken)
    sync(repo)
    settings = repo.read("gitops.yaml")
    repo.write("gitops.yaml", f"{settings}requireRendered: true\n")
    repo.write(f"teams/{shop}/site.yaml", specs.website(shop, "site", replicas=3))
    refused = commit_as(repo, "Sam", "Forget to render")
    proxy.clear()
    sync(repo, code=1)
    assert written_records(proxy) == {shop}
    assert history()[0]["revision"] == refused and "is refused" in history()[0]["message"]
    assert blog not in json.dumps(records(cluster, shop))
    repo.write("gitops.yaml", settings)
    mended = commit_as(repo, "Pat", "Do without rendered/")
    sync(repo)
    assert (history()[0]["revision"], history()[0]["outcome"]) == (mended, "Applied")

    # The platform reads every app. An app's records go with it, and a team goes without approval.
    assert "Blogger: A secret plan" in repo.run("history", "--app", blog).stdout
    repo.remove(f"teams/{blog}")
    repo.commit()
    sync(repo)
    assert records(cluster, blog).keys() == {"specs"}
    repo.write("specs/teams.yaml", specs.team(shop))
    repo.commit("Close the blog")
    sync(repo)
    assert f"pruned     TeamNamespace/{blog}" in repo.run("history", "--app", "specs").stdout


def test_an_unlimited_app_tells_each_namespace_only_its_own_part(repo, cluster, proxy):
    shop, blog = cluster.namespace(), cluster.namespace()

    def both(colour):
        return specs.config_map(shop, "shared"), specs.config_map(blog, "shared", colour=colour)

    repo.write("specs/shop.yaml", specs.config_map(shop, "own"))
    repo.write("specs/hidden.yaml", specs.config_map(blog, "own"))
    repo.write("specs/both.yaml", both("red"))
    repo.commit("Start")
    sync(repo)
    proxy.clear()

    repo.write("specs/both.yaml", both("green"))
    commit_as(repo, "Blogger", "A secret colour")
    sync(repo)
    repo.write("specs/hidden.yaml", "data: [unclosed")
    commit_as(repo, "Blogger", "A secret mistake")
    sync(repo, code=1)
    assert written_records(proxy) == {blog}
    assert records(cluster, blog)["specs"]["errors"][0]["position"].startswith("specs/hidden.yaml:")

    repo.write("specs/hidden.yaml", specs.config_map(blog, "own"))
    repo.write("specs/both.yaml", both("green")[0], specs.website(blog, "x", secretField=1))
    after = {"gitops-ctl.dev/depends-on": f"Deployment/{blog}/secret-service"}
    repo.write("specs/db.yaml", plain.deployment(blog, "secret-service", {"image": "unpullable:1"}))
    repo.write("specs/shop.yaml", specs.document("v1", "ConfigMap", shop, "own", annotations=after))
    repo.commit("Change both")
    assert repo.run("sync", "--once", "--timeout", "0.1").returncode == 1
    record = records(cluster, shop)["specs"]
    assert "also serves other namespaces" in record["errors"][0]["message"]
    assert record["waiting"][0]["message"] == "it waits for a Deployment in another namespace"
    assert not any(text in json.dumps(record) for text in (blog, "Blogger", "secret", "hidden"))
    assert "secretField" in repo.run("history").stdout


def test_a_record_stays_small_and_its_refusal_fails_no_commit(repo, cluster, proxy):
    space = cluster.namespace()
    repo.settings(specs=[{"path": "specs", "namespaces": [space]}])
    repo.write("specs/good.yaml", [specs.config_map(space, f"good-{n}") for n in range(30)])
    repo.commit()
    proxy.answer(
        403, times=None, when=lambda request: request.method == "PATCH" and "/appstatuses/" in request.path
    )
    done = repo.run("sync", "--once")
    assert done.returncode == 0 and "cannot write AppStatus" in done.stderr
    proxy.heal()

    for batch in range(2):
        for n in range(15):
            repo.write(
                "specs/good.yaml", [specs.config_map(space, f"good-{m}", n=f"{batch}.{n}") for m in range(30)]
            )
            repo.write(
                "specs/bad.yaml", [specs.website(space, f"bad-{m}", **{"x" * 2000: n}) for m in range(30)]
            )
            repo.commit("long " * 2000)
        sync(repo, code=1)
    repo.write("specs/good.yaml", [specs.config_map(space, f"good-{m}") for m in range(30)])
    for n in range(10):
        repo.write("specs/note.yaml", f"# {n}\n")
        repo.commit()
    sync(repo, code=1)
    record = records(cluster, space)["specs"]
    assert (len(record["errors"]), record["counts"]["errors"]) == (MOST_ISSUES, 30)
    assert len(record["history"]) == MOST_COMMITS
    assert (len(record["history"][0]["changes"]), record["history"][0]["counts"]) == (
        MOST_CHANGES,
        {"configured": 30},
    )
    assert len(json.dumps(record)) < 40_000


def test_a_namespace_that_runs_another_teams_release_hears_only_of_that(repo, cluster):
    shop = cluster.namespace()
    edge = cluster.unique("edge")
    repo.settings(specs=["specs", {"path": "shop", "namespaces": [shop]}])
    repo.write("specs/edge.yaml", specs.team(edge, releasesFrom=[shop]))
    releases = [specs.release(shop, "v1"), specs.release(shop, "v2", image=NEW_IMAGE)]
    repo.write("shop/releases.yaml", releases, specs.target(shop, "edge", namespace=edge))
    repo.write("shop/binding.yaml", specs.binding(shop, "live", "v1", "edge"))
    repo.commit("Start")
    sync(repo)
    repo.write("shop/binding.yaml", specs.binding(shop, "live", "v2", "edge"))
    repo.commit("Promote")
    repo.write("shop/plans.yaml", specs.config_map(shop, "plans"))
    repo.commit("A secret plan")
    sync(repo)
    record = records(cluster, edge)["shop"]
    assert [each["subject"] for each in record["history"]] == ["Promote", "Start"]
    assert "limited" not in record
