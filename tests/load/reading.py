"""What the tests of reading a repo share."""

from hashlib import sha1

from gitops_ctl.git.tree import WorkingTree
from gitops_ctl.load.loader import Loader
from gitops_ctl.model.identity import Key

SITE = """\
apiVersion: web.example.com/v1alpha1
kind: Website
metadata:
  name: store
  namespace: shop
spec:
  image: registry.example.com/store:1.0
  replicas: 2
"""
STORE = Key("web.example.com", "Website", "shop", "store")
TEAMS = [
    "specs",
    {"path": "specs/shop", "namespaces": ["shop"], "allow": ["Odd"]},
    {"path": "specs/blog", "namespaces": ["blog"]},
]


def load(repo, **options):
    return Loader(**options).load(WorkingTree(repo.path))


def errors(snapshot):
    return [str(each) for each in snapshot.diagnostics if each.severity == "error"]


def names(keys):
    return sorted(map(str, keys))


class VersionedTree(WorkingTree):
    """A working tree that has versions, as a commit does, and records what is read."""

    def __init__(self, repo):
        super().__init__(repo.path)
        self.reads = []

    def files(self, folder):
        contents = super().read(list(super().files(folder)))
        return {path: sha1(repr(data).encode()).hexdigest() for path, data in contents.items()}

    def read(self, paths):
        self.reads += paths
        return super().read(paths)
