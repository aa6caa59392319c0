"""Slows the drift repairs of an object that another writer keeps changing. No I/O."""

from collections import deque
from dataclasses import dataclass, field

from gitops_ctl.apply.ownership import is_person
from gitops_ctl.model.identity import Key
from gitops_ctl.runtime.errors import Failure

_WINDOW_SECONDS = 60
_MOST_REPAIRS = 5
_MOST_REPAIRS_AFTER_PEOPLE = 60  # also applies to removals, whose manager is not recorded
_LONGEST_PAUSE = 300


@dataclass
class _Repairs:
    times: deque[float] = field(default_factory=lambda: deque(maxlen=_MOST_REPAIRS_AFTER_PEOPLE))
    pause: float = 0


class DriftBackoff:
    def __init__(self) -> None:
        self._backoff: dict[Key, _Repairs] = {}

    def admit_repair(self, key: Key, rival: str | None, now: float) -> None:
        """Counts a repair, or raises if it is too soon for another."""
        repairs = self._backoff.setdefault(key, _Repairs())
        if repairs.times and now - repairs.times[-1] > repairs.pause + _WINDOW_SECONDS:
            repairs = self._backoff[key] = _Repairs()
        most = _MOST_REPAIRS if rival and not is_person(rival) else _MOST_REPAIRS_AFTER_PEOPLE
        if not repairs.pause and len(repairs.times) >= most and now - repairs.times[-most] < _WINDOW_SECONDS:
            repairs.pause = 5
        if repairs.pause and (wait := repairs.times[-1] + repairs.pause - now) > 0:
            who = f"the field manager '{rival}' keeps changing" if rival else "something keeps undoing"
            advice = "repairs are slowed until it stops, or `ignore` in gitops.yaml leaves the field to it"
            raise Failure("Fight", f"{who} {key}; {advice}", after=wait)
        repairs.pause = min(repairs.pause * 2, _LONGEST_PAUSE)
        repairs.times.append(now)

    def forget(self, key: Key) -> None:
        self._backoff.pop(key, None)
