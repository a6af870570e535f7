"""The figures of a report, in the units that people use."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from django.db.models import F, Sum

from usage.accounting.credits import Amounts

HOUR = 3_600
GB_HOUR = 1_024 * HOUR  # in MB-seconds
OUTCOMES = ("succeeded_jobs", "failed_jobs", "removed_jobs", "unknown_jobs")


@dataclass(frozen=True)
class Figure:
    name: str
    label: str
    amounts: tuple[str, ...]  # that it is the sum of
    unit: int = 1

    @property
    def total(self) -> Sum:
        return Sum(reduce(add, map(F, self.amounts)))

    def amount(self, amounts: Amounts) -> int:
        return sum(getattr(amounts, name) for name in self.amounts)

    def value(self, amount: int) -> float:
        return amount if self.unit == 1 else round(amount / self.unit, 6)


FIGURES = {
    figure.name: figure
    for figure in (
        Figure("core_hours", "Core-hours", ("core_seconds",), HOUR),
        Figure("gpu_hours", "GPU-hours", ("gpu_seconds",), HOUR),
        Figure("cpu_hours", "CPU-hours", ("cpu_seconds",), HOUR),
        Figure("memory_gb_hours", "GB-hours of memory requested", ("memory_mb_seconds",), GB_HOUR),
        Figure(
            "memory_used_gb_hours", "GB-hours of memory used", ("memory_used_mb_seconds",), GB_HOUR
        ),
        Figure("lost_core_hours", "Core-hours lost to restarts", ("lost_core_seconds",), HOUR),
        Figure("estimated_core_hours", "Core-hours estimated", ("estimated_core_seconds",), HOUR),
        Figure("jobs", "Jobs ended", OUTCOMES),
        Figure("succeeded_jobs", "Jobs succeeded", ("succeeded_jobs",)),
        Figure("failed_jobs", "Jobs failed", ("failed_jobs",)),
        Figure("removed_jobs", "Jobs removed", ("removed_jobs",)),
        Figure("unknown_jobs", "Jobs with no known outcome", ("unknown_jobs",)),
    )
}


def figures_of(amounts: Amounts) -> dict[str, Any]:
    """What none of the runs reported is unknown."""
    row: dict[str, Any] = {
        name: figure.value(figure.amount(amounts)) for name, figure in FIGURES.items()
    }
    measured = amounts.measured_core_seconds
    if amounts.core_seconds:
        row["cpu_hours"] = row["cpu_hours"] if measured or amounts.cpu_seconds else None
        for name in ("memory_gb_hours", "memory_used_gb_hours"):
            row[name] = row[name] if FIGURES[name].amount(amounts) else None
    row["cpu_efficiency"] = round(amounts.cpu_seconds / measured, 4) if measured else None
    return row
