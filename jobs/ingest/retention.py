"""Forgets what is older than `PORTAL_KEEP_FINISHED_DAYS`. Dumps never expire."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from jobs import shared_values
from jobs.ingest import day_sums, names, rollups
from jobs.models import HistoryGap, Job, Rollup, Run, hour_of
from pools.models import Pool, Schedd


def expire(now: datetime) -> None:
    limit = now - timedelta(days=settings.PORTAL_KEEP_FINISHED_DAYS)
    schedds = Schedd.objects.exclude(pool__kind=Pool.Kind.DUMP)
    old = Rollup.objects.filter(schedd__in=schedds, queued=False, ended_hour__lt=hour_of(limit))
    for schedd, hour in set(old.values_list("schedd", "ended_hour")):
        which = {"schedd": schedd, "queued": False, "ended_hour": hour}
        with transaction.atomic():
            Run.objects.filter(job__in=Job.objects.filter(**which)).delete()
            Job.objects.filter(**which).delete()
            for model in rollups.all_rollups():
                model._default_manager.filter(**which).delete()
            day_sums.forget(schedd, hour_of(limit))
    names.expire(schedds, limit)
    HistoryGap.objects.filter(schedd__in=schedds, ends_at__lt=limit).delete()
    schedds.filter(listed=False, listed_at__lt=limit).delete()
    shared_values.expire(now)
