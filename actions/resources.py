"""The requests of a job that can be changed: their attributes, and the values to suggest."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from web.templatetags.web import duration, size

HEADROOM = 1.25


@dataclass(frozen=True)
class Resource:
    """A value is typed in one unit. Each factor turns that into an attribute's or a column's."""

    name: str
    attributes: Mapping[str, int]
    column: str = ""
    column_factor: int = 1
    in_words: Callable[[int], str] = str  # of a value in the column's unit
    used_column: str = ""
    step: int = 1  # that a suggestion is rounded up to
    hold_words: str = ""  # a pattern for the reason of a job that was held for exceeding it

    def edits(self, value: int, present: Collection[str]) -> dict[str, int]:
        """Each of its attributes that the job has, by their lower-case names; else the first."""
        names = [name for name in self.attributes if name.lower() in present]
        return {name: value * self.attributes[name] for name in names or list(self.attributes)[:1]}

    def setting(self, value: int) -> str:
        return f"{self.name} to {self.in_words(value * self.column_factor)}"

    def current(self, columns: Mapping[str, Any]) -> str:
        stored = columns[self.column]
        return f"{self.name} {'not set' if stored is None else self.in_words(stored)}"

    def with_headroom(self, needed: int) -> int:
        """From the column's unit to the one that is typed."""
        return math.ceil(needed * HEADROOM / self.column_factor / self.step) * self.step


# HTCondor itself enforces only the first two. The others are what sites and CEs go by.
_WALL_TIME = dict.fromkeys(("AllowedExecuteDuration", "AllowedJobDuration"), 60)
_WALL_TIME |= dict.fromkeys(("JobTimeLimit", "MaxRuntime", "BatchRuntime"), 60)
_WALL_TIME["MaxWallTimeMins"] = 1

RESOURCES = {  # by the field of an action
    "memory_mb": Resource(
        "memory",
        {"RequestMemory": 1},
        column="memory_mb",
        in_words=partial(size, unit="MB"),
        used_column="memory_used_mb",
        step=512,
        hold_words="memory|rss",
    ),
    "disk_mb": Resource(
        "disk",
        {"RequestDisk": 1024},
        column="disk_kb",
        column_factor=1024,
        in_words=partial(size, unit="KB"),
        used_column="disk_used_kb",
        step=512,
        hold_words="disk",
    ),
    "cores": Resource("cores", {"RequestCpus": 1}, column="requested_cores"),
    "wall_minutes": Resource(
        "wall time",
        _WALL_TIME,
        column="wall_limit_seconds",
        column_factor=60,
        in_words=duration,
        used_column="run_seconds",
        step=30,
        hold_words="duration|wall|run ?time",
    ),
    "priority": Resource("priority", {"JobPrio": 1}),
}
