"""The steps of a poll cycle, in order. Tasks and commands both come here."""

from dataclasses import replace
from datetime import timedelta

from django.db import connection
from django.db.models import F, Max
from django.utils import timezone

from actions import previews
from capacity.demand import find_stranded_cores
from checklists.coverage.sightings import record_coverage
from history import endings, queue_readings
from jobs.ingest import names, poll, retention, rollups
from jobs.reports import job_counts
from pools import questions, trends
from pools.condor import CondorError
from pools.models import Pool, Schedd
from pools.polling import collector
from pools.polling.leases import Lease, poll_once
from portal.plan import plan_for
from portal.runtime import schedule
from portal.sample.gaps import keep_a_sample_gap
from portal.sample.past import give_a_past
from portal.sample.workers import move_sample_workers
from problems import alerts, lifecycle
from queries.models import Result
from queues.batch_info.statistics import Statistics
from queues.workers import tracking
from shares.polling import store_accounts
from throttling.provisioning import log
from throttling.provisioning.cycle import run as run_worker_cycle
from usage.accounting.polls import Accountant
from usage.accounting.upkeep import fill_from_stored_jobs
from usage.importing import uploads
from web.background import in_threads


def needs_polling(pool: Pool) -> bool:
    if not pool.is_dump:
        return pool.polling
    # A dump changes only when files are added or the plan changes.
    unfinished = pool.stale or any(schedd.stale for schedd in pool.schedds.filter(listed=True))
    return unfinished or pool.dumps_read_with != plan_for(pool).digest


def run_cycle(pool: Pool, full: bool = False) -> None:
    """All of it in this process, waiting for any poll that is under way elsewhere."""
    schedds = poll_collector(pool, wait=True)
    in_threads(lambda schedd: poll_schedd(schedd, full, wait=True), schedds)
    finish_cycle(pool)


def finish_cycle(pool: Pool) -> None:
    run_worker_cycle(pool)
    compute_statistics(pool)


def poll_collector(pool: Pool, wait: bool = False) -> list[Schedd]:
    """Returns the schedds to poll: if the collector is down, those it listed last."""

    def work(lease: Lease) -> None:
        plan = plan_for(pool)
        pool.save_fields(poll_interval_seconds=schedule.poll_interval_seconds())
        others = collector.poll_collector(pool, plan, lease)
        store_accounts(pool, others, lease)
        if pool.is_sample:
            move_sample_workers(pool)
            keep_a_sample_gap(pool)
        if pool.is_dump:
            pool.schedds.update(polled_at=None)  # each is due until it has been read anew
            # The schedds will be read with the groups that have just been stored.
            pool.save_fields(dumps_read_with=replace(plan, jobs=plan_for(pool).jobs).digest)

    poll_once(pool, pool, work, wait)
    schedds = Schedd.objects.filter(pool=pool, listed=True).select_related("pool")
    # So that where tasks expire for want of workers, it is not always the same schedds'.
    return list(schedds.order_by(F("attempted_at").asc(nulls_first=True), "name"))


def poll_schedd(schedd: Schedd, full: bool = False, wait: bool = False) -> None:
    def work(lease: Lease) -> None:
        pool = schedd.pool
        if pool.clock_error:
            raise CondorError(pool.clock_error)
        projection, accountant = plan_for(pool).jobs, Accountant(schedd)
        poll.poll_schedd(schedd, projection, lease, accountant, full or pool.is_dump, insist=wait)

    poll_once(schedd, schedd.pool, work, wait)


def compute_statistics(pool: Pool) -> None:
    if pool.is_dump:  # no later poll will find the copies that are on another schedd
        for schedd in pool.schedds.all():
            if rollups.mark_copied(schedd):
                rollups.roll_up_queue(schedd)
            names.forget_unused(schedd)
    elif totals := job_counts.trend_figures(pool):
        trends.record(pool, trends.POOL_SERIES, pool.now, totals)
        if (stale_schedds := totals.get("stale_schedds")) is not None:
            queue_readings.record(pool, stale_schedds)
    find_stranded_cores(pool)
    record_coverage(pool)
    if pool.queues.exists():
        Statistics(pool).record_trends()
    if pool.is_sample:
        give_a_past(pool)
    if pool.polled_at or pool.error:
        lifecycle.find_problems(pool)
        alerts.send_due()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE jobs_job")  # PostgreSQL does this by itself


def expire() -> None:
    """A live pool has vouched for our clock as of its last poll, and not since."""
    live = Pool.objects.filter(kind=Pool.Kind.LIVE, polling=True)
    vouched_for = live.aggregate(latest=Max("polled_at"))["latest"]
    now = min(timezone.now(), vouched_for + timedelta(days=1)) if vouched_for else timezone.now()
    fill_from_stored_jobs()  # if an upgrade was stopped halfway
    for pool in Pool.objects.exclude(kind=Pool.Kind.DUMP):
        endings.store_settled(pool, now)
    retention.expire(now)
    trends.thin(now)
    uploads.expire(now)
    questions.expire()
    Result.objects.expire()
    tracking.expire(now)
    log.expire(now)
    lifecycle.expire(now)
    previews.expire(now)
