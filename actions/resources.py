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
    in_words: Callable[[Any], str] = str
    column: str = ""
    used_column: str = ""
    column_factor: int = 1
    step: int = 1  # that a suggestion is rounded up to

    def edits(self, value: int, present: Collection[str]) -> dict[str, int]:
        """Each of its attributes that the job has, by their lower-case names; else the first."""
        names = [name for name in self.attributes if name.lower() in present]
        return {name: value * self.attributes[name] for name in names or list(self.attributes)[:1]}

    def setting(self, value: int) -> str:
        return f"{self.name} to {self.in_words(value)}"

    def current(self, columns: Mapping[str, Any]) -> str:
        stored = columns[self.column]
        return f"{self.name} {'not set' if stored is None else self.stored_in_words(stored)}"

    def stored_in_words(self, stored: int) -> str:
        return self.in_words(stored / self.column_factor if self.column_factor > 1 else stored)

    def suggest(self, requested: int | None, used: int | None) -> int | None:
        """From the most that any of the jobs asks for, and the most that any has used."""
        if not used:
            return None
        wanted = math.ceil(used * HEADROOM / self.column_factor / self.step) * self.step
        return wanted if wanted * self.column_factor > (requested or 0) else None


# HTCondor itself enforces only the first two. The others are what sites and CEs go by.
_WALL_TIME = dict.fromkeys(("AllowedExecuteDuration", "AllowedJobDuration"), 60)
_WALL_TIME |= dict.fromkeys(("JobTimeLimit", "MaxRuntime", "BatchRuntime"), 60)
_WALL_TIME["MaxWallTimeMins"] = 1
_megabytes = partial(size, unit="MB")

RESOURCES = {  # by the field of an action
    "memory_mb": Resource(
        "memory", {"RequestMemory": 1}, _megabytes, "memory_mb", "memory_used_mb", step=512
    ),
    "disk_mb": Resource(
        "disk", {"RequestDisk": 1024}, _megabytes, "disk_kb", "disk_used_kb", 1024, step=512
    ),
    "cores": Resource("cores", {"RequestCpus": 1}, column="requested_cores"),
    "wall_minutes": Resource(
        "wall time",
        _WALL_TIME,
        lambda minutes: duration(60 * minutes),
        "wall_limit_seconds",
        "run_seconds",
        60,
        step=30,
    ),
    "priority": Resource("priority", {"JobPrio": 1}),
}
