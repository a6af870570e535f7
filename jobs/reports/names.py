"""The names that jobs have had for as long as finished jobs are kept."""

from django.db.models import F, QuerySet

from jobs.models import SeenName
from pools.models import Pool


def seen_in(pool: Pool, column: str) -> QuerySet[SeenName]:
    return SeenName.objects.filter(schedd__in=pool.schedds.values("pk"), by=column)


def of_any_pool(column: str) -> QuerySet[SeenName]:
    """For a `NamesFilter`, which wants them under the column's own name."""
    return SeenName.objects.filter(by=column, name__gt="").annotate(**{column: F("name")})


def any_in(pool: Pool, column: str) -> bool:
    return seen_in(pool, column).filter(name__gt="").exists()
