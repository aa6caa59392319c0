import json
import signal
from base64 import b64encode

from gitops_ctl.model import well_known
from tests.support import specs
from tests.ui.viewing import WebView


def test_it_answers_only_its_own_url_writes_nothing_and_never_fetches_a_secret(repo, cli, cluster, proxy):
    space = cluster.namespace()
    secret = specs.document("v1", "Secret", space, "login", stringData={"password": "open-sesame"})
    repo.write("specs/all.yaml", secret, specs.config_map(space, "settings", colour="teal"))
    repo.commit()
    assert repo.run("sync", "--once").returncode == 0
    copies = {well_known.LAST_APPLIED: json.dumps(secret), "example.com/copy": "open-sesame"}
    cluster.patch("Secret", space, "login", {"metadata": {"annotations": copies}}, manager="backup")
    proxy.clear()

    for narrowing in ([], ["-n", space]):
        view = WebView(repo.start("ui", *narrowing))
        shown = view.page("object", id=f"Secret/{space}/login", tab="manifest")
        assert "password: '***'" in shown["manifest"].replace('"', "'")
        everything = json.dumps([shown, view.page("overview", q="login")])
        assert "open-sesame" not in everything and b64encode(b"open-sesame").decode() not in everything
    assert "colour: teal" in view.page("object", id=f"ConfigMap/{space}/settings", tab="manifest")["manifest"]
    assert {each.method for each in proxy.requests} == {"GET"}
    asked = [each.headers["Accept"] for each in proxy.requests if "/secrets" in each.path]
    assert asked and all("as=PartialObjectMetadata" in each for each in asked)

    home = view.parts.path
    assert view.parts.hostname == "127.0.0.1"
    index = view.request(home)
    assert index.status == 200 and "default-src 'none'" in index.headers["Content-Security-Policy"]
    assert "unsafe" not in index.headers["Content-Security-Policy"]
    for path in ("/", "/api/overview", "/main.js", f"{home[:-2]}/api/overview", "/%C3%A9/"):
        assert view.request(path).status == 403, path
    assert view.request(home, Host="rebound.example.com").status == 403
    assert view.request(f"{home}api/changes", Origin="http://127.0.0.1:1").status == 403
    assert view.request(home, Host="localhost:9000").status == 200
    assert view.request(f"{home}api/overview", "POST").status == 405
    for path in ("..%2Fserver.py", "api/app?app=none", "api/object?id=Pod/../x", "api/object"):
        assert view.request(home + path).status == 404, path
    assert view.page("overview", page="9" * 5000, problems="-1", state="?")["apps"]["page"] == 1

    taken = repo.run("ui", "--port", view.parts.port)
    assert taken.returncode == 2 and "choose another --port" in taken.stderr, taken
    view.process.signal(signal.SIGINT)
    assert view.process.wait() == 0 and "Traceback" not in view.process.stderr


def test_the_working_tree_is_compared_on_request_with_secrets_masked(repo, cluster):
    space = cluster.namespace()

    def write(colour, password):
        secret = specs.document("v1", "Secret", space, "login", stringData={"password": password})
        repo.write("specs/all.yaml", secret, specs.config_map(space, "settings", colour=colour))

    write("teal", "open-sesame")
    repo.commit()
    assert repo.run("sync", "--once").returncode == 0
    write("plum", "shut-sesame")
    view = WebView(repo.start("ui"))
    shown = view.page("diff")
    lines = {change["id"]: change["lines"] for change in shown["changes"]["items"]}
    assert lines[f"ConfigMap/{space}/settings"] == ["- data.colour: teal", "+ data.colour: plum"]
    assert f"Secret/{space}/login" in lines and "sesame" not in json.dumps(shown)

    assert WebView(repo.start("ui", "-n", space)).page("diff")["changes"] == shown["changes"]

    repo.write("specs/broken.yaml", "kind: [")
    assert view.page("diff") == shown
    assert "specs/broken.yaml" in view.page("diff", again="1")["error"]
