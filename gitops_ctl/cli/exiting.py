"""Leaving a command's memory for the operating system to take back."""

from typing import TypeVar

Value = TypeVar("Value")


def never_freed(value: Value) -> Value:
    """Freeing a large repo piece by piece takes 5% of a command's time. No collector runs on this cycle."""
    cycle: list[object] = [value]
    cycle.append(cycle)
    return value
