import re
import shlex
import signal

from playwright.sync_api import expect

from tests.support import specs
from tests.support.daemons import Daemon
from tests.support.members import viewer_kubeconfig
from tests.ui.viewing import WebView

BAD_IMAGE = "registry.example.com/unpullable:2"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def two_teams(repo, cluster):
    shop, blog = cluster.namespace("shop"), cluster.namespace("blog")
    repo.settings(specs=[{"path": each, "namespaces": [each]} for each in (shop, blog)])
    repo.write(f"{shop}/site.yaml", specs.website(shop, "store"))
    repo.write(f"{blog}/site.yaml", specs.website(blog, "journal"))
    return shop, blog


def fits_a_phone(page):
    before = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    overflow = page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
    page.set_viewport_size(before)
    return overflow <= 0


def test_problems_appear_by_themselves_and_lead_to_the_stuck_pod(repo, cluster, page):
    shop, blog = two_teams(repo, cluster)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    repo.commit()
    daemon = Daemon(repo, cluster)
    daemon.synced()
    page.goto(WebView(repo.start("ui")).url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Everything is applied and healthy")

    repo.write(f"{blog}/data.yaml", specs.document("v1", "PersistentVolumeClaim", blog, "data", spec=claim))
    daemon.push()
    repo.remove(f"{blog}/data.yaml")
    daemon.reports("Held", repo.commit())
    repo.write(f"{shop}/site.yaml", specs.website(shop, "store", image=BAD_IMAGE))
    repo.write(f"{shop}/typo.yaml", specs.website(shop, "typo", replicas=99))
    repo.commit(MARKUP)
    assert repo.run("suspend", f"Website/{blog}/journal", "--reason", MARKUP).returncode == 0

    attention = card(page, "Needs attention")
    expect(attention.locator(".badge")).to_have_text(["Failed", "Held", "Stalled", "Suspended"])
    expect(attention).to_contain_text(f"{shop}/typo.yaml:")
    expect(attention).to_contain_text(MARKUP)
    expect(page).to_have_title(re.compile(r"^\(4\) Overview"))
    assert page.locator("main img, main b").count() == 0 and fits_a_phone(page)
    attention.get_by_role("button", name=re.compile("^Copy - ")).click()
    assert page.evaluate("navigator.clipboard.readText()") == f"- PersistentVolumeClaim/{blog}/data"

    resume = attention.locator("code", has_text="gitops-ctl resume").inner_text()
    assert repo.run(*shlex.split(resume)[1:]).returncode == 0
    expect(attention.locator(".badge")).to_have_text(["Failed", "Held", "Stalled"])
    assert repo.run("suspend", "-n", blog, "--reason", "freeze").returncode == 0
    expect(attention.locator(".badge")).to_have_text(["Failed", "Held", "Stalled", "Suspended"])
    expect(attention).to_contain_text(f"gitops-ctl resume -n {blog}")

    card(page, "Apps").get_by_role("link", name=shop, exact=True).click()
    page.get_by_role("link", name="History").click()
    expect(card(page, "History").locator("ol > li").first).to_contain_text(MARKUP)
    expect(card(page, "History").locator("ol > li").first).to_contain_text(f"Website {shop}/store")
    page.get_by_role("link", name="Objects", exact=True).click()
    pod = card(page, "Objects").locator(".row", has_text=re.compile("^Pod store-.*ImagePullBackOff"))
    expect(pod).to_contain_text("Stalled")
    assert fits_a_phone(page)
    pod.get_by_role("link").click()
    expect(card(page, "Conditions")).to_contain_text("ContainersReady")
    page.get_by_role("link", name="Log", exact=True).click()
    expect(card(page, "Log")).to_contain_text("The log is empty")  # no container runs in the sandbox

    page.get_by_role("navigation", name="Breadcrumb").get_by_role("link", name="Deployment store").click()
    expect(card(page, "Events")).to_contain_text("ScalingReplicaSet")
    cluster.patch("Deployment", shop, "store", {"spec": {"minReadySeconds": 1}}, manager="Terraform")
    expect(card(page, "Foreign additions")).to_contain_text(re.compile("minReadySeconds.*Terraform"))
    page.get_by_role("link", name="Manifest").click()
    expect(card(page, "Manifest")).to_contain_text(f"image: {BAD_IMAGE}")
    assert fits_a_phone(page)


def test_search_works_by_keyboard_lives_in_the_url_and_survives_updates(repo, cluster, page):
    shop, blog = two_teams(repo, cluster)
    repo.commit()
    daemon = Daemon(repo, cluster)
    page.goto(WebView(repo.start("ui")).url)
    apps = card(page, "Apps").locator("tbody a")
    expect(apps).to_have_text([blog, shop])
    page.keyboard.press("/")
    page.keyboard.type(shop)
    expect(apps).to_have_text([shop])

    repo.write(f"{shop}/more.yaml", specs.config_map(shop, "later"))
    daemon.push()
    expect(card(page, "Matching objects")).to_contain_text("later")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(shop)
    card(page, "Apps").get_by_role("link", name=re.compile("^Ready")).press("Enter")
    expect(page).to_have_url(re.compile(f"q={shop}&state=ready$"))
    page.get_by_role("searchbox").fill("no such thing")
    page.get_by_role("link", name="Clear the search and filters").press("Enter")
    expect(apps).to_have_text([blog, shop])

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Switch between light and dark").press("Enter")
    page.reload()
    expect(apps).to_have_count(2)
    assert background() == light

    repo.write(f"{shop}/more.yaml", specs.config_map(shop, "later", colour="plum"))
    page.get_by_role("link", name="Working tree").click()
    expect(card(page, "Changes")).to_contain_text("colour: plum")


def test_it_says_when_the_cluster_is_lost_and_catches_up(repo, cluster, proxy, page):
    space = cluster.namespace()
    view = WebView(repo.start("ui"))
    page.goto(view.url)
    expect(page.locator("main")).to_contain_text("Nothing is synced here yet")

    proxy.cut(times=None)
    proxy.cut_watches()
    expect(page.get_by_role("alert")).to_contain_text("Lost the cluster")
    repo.write("specs/site.yaml", specs.website(space, "store"))
    repo.commit()
    assert repo.run("sync", "--once", "--wait", "--kubeconfig", cluster.kubeconfig).returncode == 0
    proxy.heal()
    expect(page.get_by_role("heading", level=1)).to_have_text("Everything is applied and healthy")
    expect(page.get_by_role("alert")).to_be_empty()

    # No container runs in the sandbox, so the proxy supplies a log.
    pod = cluster.list("Pod", space)[0]["metadata"]["name"]
    proxy.answer(200, message="<b>first</b>", path="/log", times=None)
    page.goto(f"{view.url}#/object?id=Pod/{space}/{pod}&tab=log")
    expect(card(page, "Log")).to_contain_text("<b>first</b>")
    proxy.heal()
    proxy.answer(403, message="pods/log is forbidden", path="/log", times=None)
    expect(card(page, "Log")).to_contain_text("pods/log is forbidden")

    page.goto(f"{view.url}#/object?id=Website/{space}/gone")
    expect(page.locator("main")).to_contain_text("is not in the cluster")
    proxy.blackhole()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    view.process.signal(signal.SIGTERM)
    expect(page.get_by_role("alert")).to_contain_text("gitops-ctl ui has stopped")


def test_a_member_sees_their_sites_by_target_and_where_a_rollout_stopped(repo, cli, cluster, page):
    shop, blog = two_teams(repo, cluster)
    targets = [
        specs.target(shop, name, nameSuffix=f"-{name}", labels={"ring": name}) for name in ("eu", "test")
    ]
    releases = [specs.release(shop, "v1"), specs.release(shop, "v2", image=BAD_IMAGE)]

    def roll_out(release):
        profile = specs.profile(shop, "all", release, rollout={"steps": [{"matchLabels": {"ring": "test"}}]})
        repo.write(f"{shop}/releases.yaml", *targets, *releases, profile)
        return repo.commit()

    roll_out("v1")
    Daemon(repo, cluster).synced()
    page.goto(WebView(cli.start("ui", "-n", shop, env={"KUBECONFIG": viewer_kubeconfig(cluster, shop)})).url)
    expect(card(page, "Apps").locator("tbody a")).to_have_text([shop])
    assert blog not in page.content() and page.get_by_role("link", name="Working tree").count() == 0

    page.get_by_role("link", name="Releases").click()
    grid = card(page, shop)
    expect(grid.get_by_role("columnheader")).to_have_text(["Site", "test", "eu"])
    expect(grid.get_by_role("cell")).to_have_text([re.compile("^v1.*Ready$")] * 2)
    roll_out("v2")
    expect(grid.get_by_role("cell")).to_have_text([re.compile("^v2.*Stalled$"), re.compile("^v1.*Ready$")])
    expect(grid.locator(".steps .badge")).to_have_text(["Stalled", "Waiting"])
    assert fits_a_phone(page)
    page.get_by_role("link", name="Overview").click()
    card(page, "Apps").get_by_role("link", name=shop, exact=True).click()
    expect(card(page, "Waiting")).to_contain_text("v2 is at step 1 of 2")
