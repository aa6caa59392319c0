"""Values files that lie among a cluster's manifests, but that only another cluster's HelmChart uses."""

from collections.abc import Mapping

from gitops_ctl.config.settings import SETTINGS_FILE, Settings
from gitops_ctl.git.tree import Tree
from gitops_ctl.load.listing import is_spec, list_files
from gitops_ctl.load.spec_file import SpecFile
from gitops_ctl.load.unit import Unit, words_of
from gitops_ctl.load.wildcards import other_clusters

_FIELD = b"valuesFiles"


def values_files_elsewhere(tree: Tree, written: Settings, units: Mapping[str, Unit]) -> list[str]:
    """The files that hold nothing like an object, and whose name stands in a text about `valuesFiles`.

    Other clusters are not built to find out, and their overlays and patches can set that field too.
    """
    if not written.clusters:
        return []
    unread = (path for path, unit in units.items() if unit.unreadable)
    strays = [path for path in unread if isinstance(file := units[path], SpecFile) and file.is_plain_data]
    if not strays:
        return []
    elsewhere = other_clusters(tree, written)
    listing = list_files(tree, elsewhere.settings, elsewhere.refused)
    texts = tree.read([SETTINGS_FILE, *filter(is_spec, [*listing.files, *listing.inputs])]).values()
    words = {word for text in texts if isinstance(text, bytes) and _FIELD in text for word in words_of(text)}
    return [path for path in strays if path.rpartition("/")[2] in words]
