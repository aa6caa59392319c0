"""Replacing an object deletes it, so what holds a deletion stops a replacement too."""

from tests.support.pruning import service, sync, uid


def test_a_service_is_not_replaced_while_its_load_balancer_has_an_address(repo, cluster):
    home = cluster.namespace()
    public = service(home, "public", {"app": "web"})
    public["metadata"]["annotations"] = {"gitops-ctl.dev/replace": "true"}
    public["spec"] |= {"type": "LoadBalancer", "loadBalancerClass": "example.com/first"}
    sync(repo, public)
    before = uid(cluster, public)
    address = {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}
    cluster.patch(public, address, subresource="status")

    public["spec"]["loadBalancerClass"] = "example.com/second"
    assert "192.0.2.7" in sync(repo, public, code=1).failed[f"Service/{home}/public"]
    assert uid(cluster, public) == before
