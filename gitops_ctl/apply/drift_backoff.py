"""Noticing that something undoes our writes as fast as we make them, and backing off. No I/O."""

from collections import deque
from dataclasses import dataclass, field

from gitops_ctl.apply.ownership import is_person
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import Failure

_WINDOW_SECONDS = 60
_MOST_REPAIRS = 5
_MOST_REPAIRS_AFTER_PEOPLE = 60  # also after removals, which leave no name
_LONGEST_PAUSE = 300


@dataclass
class _Fight:
    repairs: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_REPAIRS_AFTER_PEOPLE))
    pause: float = 0


class DriftBackoff:
    def __init__(self) -> None:
        self._backoff: dict[Key, _Fight] = {}

    def admit_repair(self, key: Key, rival: str | None, now: float) -> None:
        """Counts a repair, or raises if it is too soon for another."""
        fight = self._backoff.setdefault(key, _Fight())
        if fight.repairs and now - fight.repairs[-1] > fight.pause + _WINDOW_SECONDS:
            fight = self._backoff[key] = _Fight()
        most = _MOST_REPAIRS if rival and not is_person(rival) else _MOST_REPAIRS_AFTER_PEOPLE
        if not fight.pause and len(fight.repairs) >= most and now - fight.repairs[-most] < _WINDOW_SECONDS:
            fight.pause = 5
        if fight.pause and (wait := fight.repairs[-1] + fight.pause - now) > 0:
            who = f"the field manager '{rival}' keeps changing" if rival else "something keeps undoing"
            raise Failure("Fight", f"{who} {key}; repairs are slowed until it stops", after=wait)
        fight.pause = min(fight.pause * 2, _LONGEST_PAUSE)
        fight.repairs.append(now)

    def forget(self, key: Key) -> None:
        self._backoff.pop(key, None)
