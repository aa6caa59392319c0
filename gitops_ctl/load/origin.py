"""Where an object is written, so that an error in it can point there."""

from dataclasses import dataclass
from typing import Protocol

from gitops_ctl.model.diagnostics import Diagnostic, FieldPath, Position, Problem
from gitops_ctl.yamlio.yaml_file import YamlFile


class Origin(Protocol):
    @property
    def file(self) -> str:
        """The repo's file that holds the object's text, or else that of its HelmChart or kustomization."""

    def __call__(self, path: FieldPath) -> Position:
        """Where a field of the object is. Slow; for errors only."""

    def diagnostic(self, problem: Problem) -> Diagnostic: ...


@dataclass(slots=True)
class FileOrigin:
    source: YamlFile
    within: FieldPath = (0,)

    @property
    def file(self) -> str:
        return self.source.path

    def __call__(self, path: FieldPath) -> Position:
        return self.source.position(self.within + path)

    def diagnostic(self, problem: Problem) -> Diagnostic:
        return self.source.diagnostic(problem, self.within)
