"""Blocking calls to the sandbox with plain dicts, independent of the product's own client."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import quote, urlencode

from tests.support import specs
from tests.support.names import unique
from tests.support.waiting import eventually

# Dependents come first, so that nothing is left for the garbage collector to chase.
OUR_KINDS = {
    specs.SOLAR: ["profiles", "releasebindings", "releases", "targets"],
    specs.WEB: ["websites"],
    specs.PLATFORM: ["teamnamespaces"],
    "gitops-ctl.dev/v1alpha1": ["gitsyncs", "appstatuses", "suspensions"],
}
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiFailure(AssertionError):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str

    def path(self, namespace=None, name=None, subresource=None):
        root = f"/apis/{self.api_version}" if "/" in self.api_version else "/api/v1"
        parts = ["namespaces", namespace] if namespace else []
        parts += [self.plural, name, subresource]
        return "/".join([root, *(quote(part) for part in parts if part)])


class Cluster:
    """An object is named by `kind, [namespace,] name` or by a dict. A kind may be `Kind.group`."""

    unique = staticmethod(unique)

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.kubeconfig = sandbox.kubeconfig
        self.admin = sandbox.admin
        self.server = self.admin.server
        self._connection = self.admin.connect()
        self._lock = threading.Lock()  # proxy hooks call from other threads
        self._resources = {}

    def request(self, method, path, body=None, content_type="application/json", accept="application/json"):
        """The decoded answer. Raises ApiFailure for an error status."""
        headers = {
            "Authorization": f"Bearer {self.admin.token}",
            "Content-Type": content_type,
            "Accept": accept,
        }
        with self._lock:
            for last_try in (False, True):  # the server may have closed an idle connection
                try:
                    self._connection.request(
                        method, path, None if body is None else json.dumps(body), headers
                    )
                    response = self._connection.getresponse()
                    text = response.read().decode()
                    break
                except (OSError, HTTPException):
                    self._connection.close()
                    if last_try:
                        raise
        answer = json.loads(text) if text.startswith("{") else {"message": text}
        if response.status >= 400:
            raise ApiFailure(response.status, answer.get("message", text))
        return answer

    def get(self, *which):
        """The object, or None, also if its kind is not served."""
        try:
            return self.request("GET", self._path(which, wait=False))
        except ApiFailure as failure:
            if failure.status != 404:
                raise
            return None

    def list(self, kind, namespace=None, labels=""):
        resource = self._resource(kind)
        items = self.request("GET", f"{resource.path(namespace)}?{urlencode({'labelSelector': labels})}")[
            "items"
        ]
        return [{"apiVersion": resource.api_version, "kind": resource.kind, **item} for item in items]

    def create(self, obj, manager="test"):
        path = self._resource_of(obj).path(obj["metadata"].get("namespace"))
        return self.request("POST", f"{path}?{urlencode({'fieldManager': manager})}", obj)

    def apply(self, obj, manager="test", force=True, subresource=None, dry_run=False):
        """Server-side apply."""
        query = {
            "fieldManager": manager,
            "force": str(force).lower(),
            **({"dryRun": "All"} if dry_run else {}),
        }
        path = self._path([obj], subresource)
        return self.request("PATCH", f"{path}?{urlencode(query)}", obj, _PATCH_TYPES["apply"])

    def patch(self, *which_and_patch, type=None, manager="test", subresource=None):
        """The patch comes last. Its type is merge (default for a dict), json (for a list) or strategic."""
        *which, patch = which_and_patch
        content_type = _PATCH_TYPES[type or ("merge" if isinstance(patch, dict) else "json")]
        path = f"{self._path(which, subresource)}?{urlencode({'fieldManager': manager})}"
        return self.request("PATCH", path, patch, content_type)

    def delete(self, *which, propagation="Background"):
        """Does not wait for the object to go."""
        return self.request("DELETE", self._path(which), {"propagationPolicy": propagation})

    def namespace(self, prefix="test"):
        """The name of a new, plain namespace."""
        return self.create(specs.namespace(unique(prefix)))["metadata"]["name"]

    def kubectl(self, *args, input=None, check=True):
        """The finished process, with .returncode, .stdout and .stderr. Input is text or an object."""
        command = [self.sandbox.kubectl, f"--kubeconfig={self.kubeconfig}"]
        command += [f"--cache-dir={self.sandbox.folder / 'kubectl'}", *map(str, args)]
        text = input if input is None or isinstance(input, str) else json.dumps(input)
        done = subprocess.run(command, input=text or "", capture_output=True, text=True, timeout=90)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def token(self, namespace, service_account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return self.request("POST", path, {"spec": {}})["status"]["token"]

    def kubeconfig_for(self, server=None, token=None, user=None):
        """A new kubeconfig file with another server URL, another token, or a whole other `user` entry."""
        config = self.admin._replace(
            server=server or self.server, token=token or self.admin.token
        ).kubeconfig()
        if user is not None:
            config["users"][0]["user"] = user
        path = self.sandbox.folder / unique("kubeconfig")
        path.write_text(json.dumps(config))
        return path

    @contextmanager
    def pods_paused(self):
        """New pods stay Pending until the block ends."""
        self.sandbox.simulate_pods(False)
        try:
            yield
        finally:
            self.sandbox.simulate_pods(True)

    def reset(self):
        """Removes whatever the next test's controllers would see, or its requests run into."""
        admission = "admissionregistration.k8s.io/v1"
        for plural in (
            "mutatingwebhookconfigurations",
            "validatingwebhookconfigurations",
            "validatingadmissionpolicybindings",
        ):
            self._purge(Resource(admission, "", plural))
        self._purge(
            Resource("apiregistration.k8s.io/v1", "", "apiservices"), lambda it: it["spec"].get("service")
        )
        for api_version, plurals in OUR_KINDS.items():
            for plural in plurals:
                self._purge(Resource(api_version, "", plural))
        self._purge(
            Resource("coordination.k8s.io/v1", "", "leases"),
            lambda lease: lease["metadata"]["name"].startswith("gitops-ctl"),
        )

    def close(self):
        self._connection.close()

    def _purge(self, resource, chosen=lambda obj: True):
        def unless_gone(*request):
            try:
                return self.request(*request)
            except ApiFailure as failure:
                if failure.status != 404:
                    raise
                return {}

        for obj in filter(chosen, unless_gone("GET", resource.path()).get("items", ())):
            path = resource.path(obj["metadata"].get("namespace"), obj["metadata"]["name"])
            if obj["metadata"].get("finalizers"):
                unless_gone("PATCH", path, {"metadata": {"finalizers": None}}, _PATCH_TYPES["merge"])
            unless_gone("DELETE", path)

    def _path(self, which, subresource=None, wait=True):
        if isinstance(which[0], dict):
            meta = which[0]["metadata"]
            return self._resource_of(which[0], wait).path(meta.get("namespace"), meta["name"], subresource)
        kind, *namespace, name = which
        return self._resource(kind, wait).path(namespace[0] if namespace else None, name, subresource)

    def _resource_of(self, obj, wait=True):
        group = obj["apiVersion"].rpartition("/")[0]
        return self._resource(f"{obj['kind']}.{group}", wait)._replace(api_version=obj["apiVersion"])

    def _resource(self, kind, wait=True):
        if kind not in self._resources:
            if wait:  # discovery trails a new CRD by a moment
                eventually(lambda: self._discover()[kind], timeout=10)
            elif kind not in self._discover():
                raise ApiFailure(404, f"the server has no kind {kind}")
        return self._resources[kind]

    def _discover(self):
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=_DISCOVERY)["items"]:
                name = group["metadata"].get("name", "")
                for version in group["versions"]:
                    for found in version.get("resources", ()):
                        kind = found["responseKind"]["kind"]
                        resource = Resource(
                            f"{name}/{version['version']}".lstrip("/"), kind, found["resource"]
                        )
                        self._resources.setdefault(kind, resource)
                        self._resources.setdefault(f"{kind}.{name}", resource)
        return self._resources
