"""The ways in which people mistype a manifest. Each changes one field of a copy."""

from copy import deepcopy
from functools import reduce
from operator import getitem

_IN_POD = [
    ("hostNetwork", True),
    ("hostPID", True),
    ("volumes", [{"name": "host", "hostPath": {"path": "/"}}]),
    ("volumes", [{"name": "shared", "nfs": {"server": "files", "path": "/"}}]),
]
_IN_CONTEXT = [
    ("privileged", True),
    ("runAsUser", 0),
    ("capabilities", {"drop": ["ALL"], "add": ["CHOWN"]}),
    ("seLinuxOptions", {"user": "root"}),
    ("sysctls", [{"name": "net.core.somaxconn", "value": "1024"}]),
    ("appArmorProfile", {"type": "Unconfined"}),
]


def _paths(value, path=()):
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, step)
        if isinstance(inner, dict | list):
            yield from _paths(inner, (*path, step))


def _typo(word, pick):
    at = pick.randrange(len(word))
    slips = [
        word[:at] + word[at + 1 :],
        word[:at] + word[at] + word[at:],
        word[:at] + word[at : at + 2][::-1] + word[at + 2 :],
        word.lower(),
        word.capitalize(),
        word.upper(),
        word.replace("-", "_"),
        f"{word}s",
        f"{word} ",
    ]
    return pick.choice([each for each in slips if each and each != word])


def _other_values(value, pick):
    if isinstance(value, bool):
        return [str(value).lower(), not value, int(value)]
    if isinstance(value, int):
        return [str(value), -value - 1, 0, value * 1000 + 70000, value + 0.5, "two", f"{value}s"]
    if isinstance(value, str):
        units = [value.replace("Mi", "MB"), value.replace("Mi", "m"), value.replace("Gi", "gi"), f"9{value}"]
        unquoted = int(value) if value.isdigit() else value == "true"
        return [*(_typo(value or "v1", pick) for _ in range(4)), *units, unquoted, [value], ""]
    if isinstance(value, list):
        return [value[0], [], [*value, value[0]]]
    return [[value], {}, " ".join(f"{key}:{each}" for key, each in value.items())]


def mistyped(obj, pick):
    """A copy with one mistake, and the mistake in words."""
    obj = deepcopy(obj)
    # With no namespace, the server would take the one in the request's path.
    *above, step = path = pick.choice([each for each in _paths(obj) if each != ("metadata", "namespace")])
    parent = reduce(getitem, above, obj)
    value = parent[step]
    ways = ["change", "change", "change", "omit", "leave empty"]
    if isinstance(parent, dict):
        ways += ["misspell", "indent less", "indent more"]
    if step in ("containers", "securityContext"):
        ways += ["add a privilege"] * 8
    match way := pick.choice(ways):
        case "change":
            others = [each for each in _other_values(value, pick) if repr(each) != repr(value)]
            parent[step] = pick.choice(others)
            way = f"change to {parent[step]!r}"
        case "omit":
            del parent[step]
        case "leave empty":
            parent[step] = None
        case "misspell":
            name = _typo(step, pick)
            parent[name] = parent.pop(step)
            way = f"misspell as {name!r}"
        case "indent less":
            outer = [obj, *(reduce(getitem, above[:depth], obj) for depth in range(len(above)))]
            [each for each in outer if isinstance(each, dict)][-1][step] = parent.pop(step)
        case "indent more":
            inner = [each for name, each in parent.items() if name != step and isinstance(each, dict)]
            pick.choice(inner or [parent])[step] = parent.pop(step)
        case "add a privilege":
            name, added = pick.choice(_IN_POD if step == "containers" else _IN_CONTEXT)
            owner = parent if step == "containers" else value
            owner[name] = [*owner.get(name, []), *added] if isinstance(added, list) else added
            way = f"add {name}"
    return obj, f"{'.'.join(map(str, path))}: {way}"
