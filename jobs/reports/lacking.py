"""What a pool does not have, so that its pages can leave it out."""

from jobs.reports import names
from jobs.reports.demand import has_demand
from pools.models import Pool

# Columns that only some pools fill. Each has a filter of the same name.
OPTIONAL = ("group", "subsite", "input_location", "primary_dataset")
DEMAND_FILTERS = ("could_run_at", "only_at", "no_slots")


def has_sites(pool: Pool) -> bool:
    return names.any_in(pool, "site") or pool.machines_name_sites or has_demand(pool)


def lacked_by(pool: Pool) -> set[str]:
    """The names of the job columns and filters that it has no use for."""
    lacked = {column for column in OPTIONAL if not names.any_in(pool, column)}
    if not has_demand(pool):
        lacked.update(DEMAND_FILTERS)
    return lacked if has_sites(pool) else lacked | {"site"}
