"""Remakes the tallies that pages read instead of counting jobs."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Case, Count, F, FloatField, Q, Sum, When
from django.db.models.functions import Cast

from jobs.models import Job, JobGroup, Tally
from jobs.status import ON_THE_SCHEDD
from pools.models import Schedd

_GROUP = [field.attname for field in JobGroup._meta.fields]


def tally_queue(schedd: Schedd) -> None:
    _tally(Q(schedd=schedd, queued=True))


def tally_hours(schedd: Schedd, hours: Collection[int | None]) -> None:
    _tally(Q(schedd=schedd, queued=False, ended_hour__in=hours))


def _tally(which: Q) -> None:
    measured = Q(cpu_efficiency__isnull=False) & ~Q(universe__in=ON_THE_SCHEDD)
    sums = {
        "jobs": Count("*"),
        "unsized_jobs": Count("*") - Count("cores"),
        "cores": Sum(Case(When(universe__in=ON_THE_SCHEDD, then=0), default="cores")),
        "cpu_seconds": Sum("cpu_seconds", filter=measured),
        "core_seconds": Sum(Cast("run_seconds", FloatField()) * F("cores"), filter=measured),
    }
    groups = Job.objects.filter(which).values_list(*_GROUP)
    rows = groups.annotate(**{f"sum_{name}": total for name, total in sums.items()})
    tallies = [Tally(**dict(zip([*_GROUP, *sums], row, strict=True))) for row in rows]
    with transaction.atomic():
        Tally.objects.filter(which).delete()
        Tally.objects.bulk_create(tallies, batch_size=1_000)
