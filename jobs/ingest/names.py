"""Keeps the list of names that jobs have, since a month of rollups takes long to search."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce

from jobs.models import Rollup, SeenName, hour_of
from pools.bulk import Row, upsert
from pools.models import Schedd


def note(schedd: Schedd, groups: Sequence[Row]) -> None:
    today = _day_of(schedd.pool.now)
    names = {(by, group[by] or "") for group in groups for by in SeenName.COLUMNS}
    noted = SeenName.objects.filter(schedd=schedd, last_day__gte=today).values_list("by", "name")
    rows = [
        {"schedd_id": schedd.pk, "by": by, "name": name, "last_day": today}
        for by, name in sorted(names.difference(noted))
    ]
    upsert(SeenName, rows, key=["schedd_id", "by", "name"])


def expire(schedds: QuerySet[Schedd], limit: datetime) -> None:
    """A schedd whose queue has not been read since then keeps its jobs, and so their names."""
    read = schedds.filter(poll_state__queue_read_at__gte=limit)
    SeenName.objects.filter(schedd__in=read, last_day__lt=_day_of(limit)).delete()


def forget_unused(schedd: Schedd) -> None:
    """For a dump, which never expires, but whose jobs are named anew when its pool is edited."""
    for by in SeenName.COLUMNS:
        used = Rollup.objects.filter(schedd=schedd).values_list(Coalesce(by, Value("")))
        SeenName.objects.filter(schedd=schedd, by=by).exclude(name__in=used).delete()


def _day_of(moment: datetime) -> int:
    return hour_of(moment) // 24
