import pytest

from tests.support import plain
from tests.support.plain import sync
from tests.support.specs import website


@pytest.mark.parametrize("name", [None, "web"])
def test_an_adopted_service_keeps_the_name_of_its_port_until_a_patch_sets_one(repo, cluster, name):
    def port():
        [only] = cluster.get("Service", ns, "site")["spec"]["ports"]
        return only.get("name"), only["targetPort"]

    def rename(to):
        return [{"op": "add", "path": "/spec/ports/0/name", "value": to}]

    ns = cluster.namespace()
    old = {"port": 80, "targetPort": 9000, **({"name": name} if name else {})}
    cluster.create(plain.service(ns, "site", ports=[old]))
    repo.write("specs/a.yaml", website(ns, "site", selector={"app": "site"}))
    sync(repo, "--adopt")
    assert port() == (name, 8080)
    assert sync(repo) == {}

    cluster.patch("Service", ns, "site", rename("edited"), manager="kubectl-edit")
    sync(repo)
    assert port() == (name, 8080)

    for patches, expected in [({"patches": {"service": rename("public")}}, "public"), ({}, "http")]:
        repo.write("specs/a.yaml", website(ns, "site", selector={"app": "site"}, **patches))
        sync(repo)
        assert port() == (expected, 8080)
