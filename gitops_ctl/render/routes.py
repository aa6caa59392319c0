"""The specs of the Ingress or HTTPRoute that brings requests from outside to a Website's Service."""

from gitops_ctl.api.website import HTTP_ROUTE
from gitops_ctl.model.identity import Object

SERVICE_PORT = 80


def ingress_spec(service: str, expose: Object) -> Object:
    backend = {"service": {"name": service, "port": {"number": SERVICE_PORT}}}
    path = {"path": expose.get("path", "/"), "pathType": "Prefix", "backend": backend}
    spec: Object = {"rules": [{"host": expose["host"], "http": {"paths": [path]}}]}
    if "tlsSecret" in expose:
        spec["tls"] = [{"hosts": [expose["host"]], "secretName": expose["tlsSecret"]}]
    if "ingressClass" in expose:
        spec["ingressClassName"] = expose["ingressClass"]
    return spec


def http_route_spec(service: str, expose: Object) -> Object:
    """The Gateway API's defaults are written out: its lists are atomic, so they would look like drift."""
    namespace, _, name = expose["gateway"].rpartition("/")
    gateway = {"group": HTTP_ROUTE.group, "kind": "Gateway", "name": name}
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": expose.get("path", "/")}}],
        "backendRefs": [{"group": "", "kind": "Service", "name": service, "port": SERVICE_PORT, "weight": 1}],
    }
    return {
        "parentRefs": [{**gateway, "namespace": namespace} if namespace else gateway],
        "hostnames": [expose["host"]],
        "rules": [rule],
    }
