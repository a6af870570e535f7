"""What a pool does not have, so that its pages can leave it out."""

from jobs.models import DaySum
from jobs.reports.demand import has_demand
from jobs.reports.job_counts import recent_hours, rollups_of
from pools.models import Pool

# Columns that only some pools fill. Each has a filter of the same name.
OPTIONAL = ("group", "subsite", "input_location", "primary_dataset")
DEMAND_FILTERS = ("could_run_at", "only_at", "no_slots")


def has_sites(pool: Pool) -> bool:
    return pool.machines_name_sites or has_demand(pool) or _is_filled(pool, "site")


def lacked_by(pool: Pool) -> set[str]:
    """The names of the job columns and filters that it has no use for."""
    names = {name for name in OPTIONAL if not _is_filled(pool, name)}
    if not has_demand(pool):
        names.update(DEMAND_FILTERS)
    return names if has_sites(pool) else names | {"site"}


def _is_filled(pool: Pool, column: str) -> bool:
    """Earlier days are read from their sums, since a month of rollups takes long to search."""
    days = DaySum.objects.filter(schedd__in=pool.schedds.values("pk"), by=column)
    recent = rollups_of(pool, recent_hours(pool))
    return days.exclude(name=None).exists() or recent.exclude(**{column: None}).exists()
