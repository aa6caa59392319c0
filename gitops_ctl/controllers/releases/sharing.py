"""What a Website runs when several bindings have a say in it. Pure."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from gitops_ctl.model.identity import Key


class Decision(NamedTuple):
    version: str | None  # None leaves the Website as it is
    bindings: list[Key]  # those to name on it


def decide(desires: Mapping[Key, str], frozen: Set[Key], named: Set[Key], running: str | None) -> Decision:
    """`desires` has the version that each binding wants, oldest binding first.

    The Website changes only when all the bindings `named` on it agree. A `frozen` one, whose Release or
    Target is missing, agrees to no change. Any other binding has no say until the named ones are gone.
    """
    incumbents = [key for key in desires if key in named]
    versions = {desires[key] for key in incumbents}
    if frozen or len(versions) > 1 or (not versions and running in desires.values()):
        version = running if running in desires.values() else None
    else:
        version = next(iter(versions or desires.values()), None)
    return Decision(
        version, sorted({*frozen, *incumbents, *(key for key in desires if desires[key] == version)})
    )
