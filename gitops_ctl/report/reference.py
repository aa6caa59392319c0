"""The reference page for our kinds, in Markdown, made from their definitions."""

from collections.abc import Iterator

from gitops_ctl.api.definition import Node, tree
from gitops_ctl.api.kind import Kind
from gitops_ctl.api.kinds import ALL_KINDS
from gitops_ctl.api.patch import Patch
from gitops_ctl.api.status import Condition
from gitops_ctl.api.website import WebsiteSpec

_INTRODUCTION = """\
<!-- Generated: python -m gitops_ctl.report.reference > docs/kinds.md -->
# Kinds

`validate` and the API server apply the same rules to each of these kinds. Unknown fields are errors, and
an empty field counts as absent. A quantity is written like `2`, `500m` or `1.5Gi`.

Two spellings work in Git but not with kubectl, because gitops-ctl rewrites them before it applies a spec: an
unquoted fraction such as `cpu: 0.5`, and a `selector` that is wrapped in `matchLabels`.
"""
_TYPES = {"object": "mapping", "string": "text", "any": "anything"}
# Shapes that several fields have are described once, and linked to.
_SHARED = {"Website spec": tree(WebsiteSpec), "patch": tree(Patch).item, "condition": tree(Condition)}


def reference() -> str:
    lines = [_INTRODUCTION]
    for kind in ALL_KINDS.values():
        lines += _section(kind)
    lines += ["## Shared shapes", ""]
    for title, text, node in (
        ("Patch", "One operation of a JSON Patch (RFC 6902).", _SHARED["patch"]),
        ("Condition", "One entry of `status.conditions`.", _SHARED["condition"]),
    ):
        assert node is not None
        lines += [f"### {title}", "", " ".join([text, *_rules(node)]), "", *_table(_rows(node, ""))]
    return "\n".join(lines)


def _section(kind: Kind) -> list[str]:
    facts = [
        f"- API version `{kind.api_version}`, {'namespaced' if kind.namespaced else 'cluster-scoped'}.",
        f"- `metadata.name`: {' '.join(_limits(tree(kind.name)))}",
        f"- Columns of `kubectl get {kind.plural}`: {', '.join(each.name for each in kind.columns)}, Age.",
    ]
    if kind.immutable:
        facts.append(f"- Immutable: {', '.join(f'`spec.{name}`' for name in kind.immutable)}.")
    if kind.finalizer:
        facts.append(f"- Finalizer: `{kind.finalizer}`.")
    if kind.spec:
        facts += (f"- {rule}" for rule in _rules(tree(kind.spec)))
    spec = _table(_rows(tree(kind.spec), "spec.")) if kind.spec else []
    status = _table(_rows(tree(kind.status), "status.")) if kind.status else []
    return [f"## {kind.kind}", "", kind.description, "", *facts, "", *spec, *status]


def _table(rows: Iterator[list[str]]) -> list[str]:
    return [
        "| Field | Type | Description |",
        "|---|---|---|",
        *(f"| {' | '.join(row)} |" for row in rows),
        "",
    ]


def _rows(node: Node, prefix: str) -> Iterator[list[str]]:
    for name, child in node.fields.items():
        notes = ["**Required.**"] * child.required + [child.description]
        if child.default is not None:
            notes.append(f"Default: `{child.default}`.")
        yield [f"`{prefix}{name}`", _type(child), " ".join(notes + _limits(child))]
        if not _link(inner := child.item or child):
            yield from _rows(inner, f"{prefix}{name}{'[]' if child.item else ''}.")


def _link(node: Node) -> str:
    for title, shared in _SHARED.items():
        if shared and shared.fields.keys() == node.fields.keys():
            is_whole = any(child.required for child in node.fields.values())
            return ("" if is_whole else "part of a ") + f"[{title}](#{title.split()[0].lower()})"
    return ""


def _type(node: Node) -> str:
    if node.item:
        return f"{'list' if node.type == 'array' else 'map'} of {_type(node.item)}"
    return _link(node) or _TYPES.get(node.type, node.type)


def _limits(node: Node) -> list[str]:
    limits = []
    if node.choices:
        limits.append(f"One of {', '.join(f'`{each}`' for each in node.choices)}.")
    if node.expects:
        limits.append(f"Must be {node.expects}.")
    if node.most is not None and node.type == "integer":
        limits.append(f"From {node.least} to {node.most}.")
    elif node.most is not None:
        limits.append(f"At most {node.most} {'characters' if node.type == 'string' else 'entries'}.")
    return limits + ([] if node.type == "quantity" else _rules(node))


def _rules(node: Node) -> list[str]:
    inner = node.item.rules if node.item and node.item.fields and not _link(node.item) else ()
    messages = [rule.message for rule in (*node.rules, *inner)]
    return [f"Rules: {'; '.join(messages)}."] if messages else []


if __name__ == "__main__":
    print(reference(), end="")
