"""The forms of Kubernetes names and labels."""

import re
from typing import Annotated

from msgspec import Meta

from gitops_ctl.api.definition import Fields, Rule, doc, form, rules
from gitops_ctl.model import well_known

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
LABEL_RULE = "use lower-case letters, digits and `-`"

_OUR_PREFIX = f"{well_known.GROUP}/"
_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
SUBDOMAIN_PATTERN = f"{_PART}([.]{_PART})*"
LABEL_VALUE_PATTERN = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
KEY_PATTERN = f"({SUBDOMAIN_PATTERN}/)?{LABEL_VALUE_PATTERN}"
_is_key = re.compile(KEY_PATTERN).fullmatch


def as_label(name: str) -> str:
    """The name in the characters of a DNS label. It may still be too long for one."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")


def _try_name(name: str) -> str:
    return f"try `{tidy}`" if (tidy := as_label(name)) else ""


def _try_service_name(name: str) -> str:
    return _try_name(name if as_label(name)[:1].isalpha() else f"site-{name}")


ObjectName = Annotated[
    str,
    Meta(max_length=253),
    form(
        SUBDOMAIN_PATTERN,
        "lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
        _try_name,
    ),
]
NamespaceName = Annotated[
    str,
    Meta(max_length=63),
    form(
        _PART,
        "a namespace's name: lower-case letters, digits and `-`, with a letter or digit at each end",
        _try_name,
    ),
]
NamespacedName = Annotated[
    str,
    Meta(max_length=253),
    form(f"({_PART}/)?{SUBDOMAIN_PATTERN}", "`name` or `namespace/name`, in lower case"),
]
HostName = Annotated[
    str,
    Meta(max_length=253),
    form(
        f"([*][.])?({_PART}[.])*[a-z]([-a-z0-9]*[a-z0-9])?",
        "a host name in lower case",
        "write it like shop.example.com, with no scheme, port or path",
    ),
]
ServiceName = Annotated[
    str,
    Meta(max_length=63),
    form(
        "[a-z]([-a-z0-9]*[a-z0-9])?",
        "a Service's name: lower-case letters, digits and `-`, starting with a letter and not ending in `-`",
        _try_service_name,
    ),
]

KEY_FORM = "up to 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`"
VALID_KEYS = Rule(
    f"a key must be {KEY_FORM}",
    lambda key: key.find("/") <= 253 and _is_key(key),
    f"k.indexOf('/') <= 253 && k.matches('^{KEY_PATTERN}$')",
    each_key=True,
)
LabelKey = Annotated[str, Meta(max_length=253), form(KEY_PATTERN, KEY_FORM)]
LabelValue = Annotated[
    str,
    Meta(max_length=63),
    form(
        f"({LABEL_VALUE_PATTERN})?",
        "a label's value: letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
    ),
]
Labels = Annotated[dict[str, LabelValue], Meta(max_length=64), rules(VALID_KEYS)]
Annotations = Annotated[
    dict[str, str],
    Meta(max_length=64),
    rules(
        VALID_KEYS,
        Rule(
            f"the only {_OUR_PREFIX} annotation that can be set is {well_known.PRUNE}",
            lambda key: key == well_known.PRUNE or not key.startswith(_OUR_PREFIX),
            f"k == '{well_known.PRUNE}' || !k.startsWith('{_OUR_PREFIX}')",
            "remove it",
            each_key=True,
        ),
    ),
]


def without_labels(*keys: str) -> Meta:
    """Forbids these label keys, and the label that marks what a sync may prune."""
    taken = [well_known.SYNC, *keys]
    message = f"reserved labels cannot be set ({', '.join(taken)})"
    return rules(Rule(message, lambda key: key not in taken, f"!(k in {taken})", "remove it", each_key=True))


class Reference(Fields):
    name: Annotated[ObjectName, doc("Its name, in the same namespace.")]
