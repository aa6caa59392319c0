"""Gathering a chart's files, with the dependencies that `helm dependency build` would add."""

import re
from functools import lru_cache
from typing import Any

from gitops_ctl.config.settings import App
from gitops_ctl.load.helm_chart import CHART_NAME, CHART_REPO, EXACT_VERSION
from gitops_ctl.load.listing import CHART_FILE
from gitops_ctl.load.sources.addresses import ChartAddress
from gitops_ctl.load.sources.build import BuildError, File
from gitops_ctl.load.sources.files import Files, joined
from gitops_ctl.load.sources.remotes import Remotes
from gitops_ctl.model.diagnostics import InvalidRepo, Position
from gitops_ctl.model.identity import Object
from gitops_ctl.model.nested import dig
from gitops_ctl.yamlio.yaml_file import YamlFile

_MOST_CHARTS = 200


class ChartFiles:
    def __init__(self, app: App, files: Files, remotes: Remotes) -> None:
        self._app, self._files, self._remotes = app, files, remotes
        self._count = 0
        self.folders: set[str] = set()  # of the charts that were gathered

    def of(self, folder: str) -> dict[str, File]:
        """Each file by its path in the chart. Raises BuildError."""
        self._count += 1
        self.folders.add(folder)
        if self._count > _MOST_CHARTS:
            raise BuildError(f"its dependencies form a cycle, or are over the limit of {_MOST_CHARTS} charts")
        if not self._files.is_file(joined(folder, CHART_FILE)):
            hint = "check the path; a remote chart needs `repo` and `version`"
            raise BuildError(f"found no {CHART_FILE} in `{folder}`", hint)
        chart = self._files.folder(folder, self._app)
        listed, locked = (
            ("requirements.yaml", "requirements.lock")
            if "requirements.yaml" in chart
            else (CHART_FILE, "Chart.lock")
        )
        source, wanted = _dependencies(joined(folder, listed), chart[listed])
        resolved = _dependencies(joined(folder, locked), chart[locked])[1] if locked in chart else []
        vendored = set(chart)
        for index, dependency in enumerate(wanted):
            try:
                chart |= self._dependency(folder, _resolved(dependency, resolved), chart, vendored)
            except BuildError as error:
                at = (
                    error.at
                    if isinstance(error.at, Position)
                    else source.position((0, "dependencies", index))
                )
                raise error.placed(at) from None
        return chart

    def _dependency(
        self, folder: str, dependency: Object, chart: dict[str, File], vendored: set[str]
    ) -> dict[str, File]:
        name, version, repo = (
            str(dependency.get(field) or "") for field in ("name", "version", "repository")
        )
        if not CHART_NAME.fullmatch(name) or "/" in name:
            raise BuildError("this dependency has no valid `name`")
        address = ChartAddress(repo.rstrip("/"), name, version or "*")
        is_remote = CHART_REPO.fullmatch(repo) is not None
        archive = re.compile(rf"charts/{re.escape(name)}-(v?\d+\.\d+\.\d+[^/]*)\.tgz")
        for found in filter(None, map(archive.fullmatch, sorted(vendored))):
            if not EXACT_VERSION.fullmatch(version) or found[1].lstrip("v") == version.lstrip("v"):
                if is_remote:
                    self._remotes.note_vendored(address, chart[found[0]], found[1])
                return {}
            raise BuildError(
                f"`{found[0]}` is not version {version}", "run `helm dependency update`, or remove it"
            )
        if not repo or f"charts/{name}/{CHART_FILE}" in vendored:
            return {}
        if repo.startswith("file://"):
            inner = self.of(joined(folder, repo.removeprefix("file://")))
            return {f"charts/{name}/{path}": file for path, file in inner.items()}
        if not is_remote:
            hint = "write its https:// or oci:// URL, with no password"
            raise BuildError("this dependency's `repository` cannot be fetched", hint)
        file = self._remotes.chart(address, self._app)
        return {f"charts/{name}-{file.version[:8]}.tgz": file}


def _resolved(dependency: Object, locked: list[Object]) -> Object:
    """A range stands for the version that Chart.lock has. Without one, gitops.lock keeps the version."""
    if EXACT_VERSION.fullmatch(str(dependency.get("version"))):
        return dependency
    same = (each for each in locked if all(each.get(f) == dependency.get(f) for f in ("name", "repository")))
    return next(same, dependency)


@lru_cache(maxsize=4096)
def _dependencies(path: str, file: File) -> tuple[YamlFile, list[Any]]:
    source = YamlFile(path, file.data)
    try:
        documents = source.documents() if b"dependencies" in source.data else []
    except InvalidRepo as error:
        raise BuildError.of(error.diagnostics[0]) from None
    listed = dig(next(iter(documents), None), "dependencies")
    return source, [each if isinstance(each, dict) else {} for each in listed] if isinstance(
        listed, list
    ) else []
