"""Sets up the sample pool, with a day of its daemons' charts. `past` makes the others."""

from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction

from checklists.models import Checklist
from pools import trends
from pools.condor import Values, past_daemons
from pools.daemons.figures import read_figures
from pools.models import Daemon, Pool
from pools.polling.daemons import KINDS
from pools.polling.readers import open_pool
from pools.trends import Reading
from portal.sample.incidents import RULE_EDITS
from portal.sample.workers import add_sample_queues
from throttling.models import Policy
from throttling.rules import policies
from usage.sample import add_past_usage

NAME = "sample"
DEFAULT_JOBS = 5_000
STEP = 600  # seconds between readings


def set_up_sample(jobs: int = DEFAULT_JOBS, seed: int = 1) -> Pool:
    """One of another size or seed is replaced."""
    pool = Pool(name=NAME, kind=Pool.Kind.SAMPLE, sample_jobs=jobs, sample_seed=seed)
    pool.clean_fields()
    old = Pool.objects.filter(name=NAME).first()
    if old and not old.is_sample:
        raise ValidationError(f"A {old.kind} pool is named “{NAME}”. Rename it first.")
    if old and (old.sample_jobs, old.sample_seed) == (jobs, seed):
        return old

    now = pool.now
    last = now - timedelta(seconds=now.timestamp() % STEP)
    times = [last - timedelta(seconds=ago) for ago in range(24 * 3600, -1, -STEP)]
    with open_pool(pool) as reader:
        daemons = reader.call(past_daemons, [round(at.timestamp()) for at in times])
    with transaction.atomic():
        if old:
            old.delete()
        pool.save()
        _add_queues(pool)
        add_past_usage(pool)
        readings = [
            _daemon_reading(at, ad) for at, ads in zip(times, daemons, strict=True) for ad in ads
        ]
        for checklist in Checklist.objects.filter(name="cms-si"):
            # Until one agent stopped publishing it.
            readings += (
                Reading(checklist.series, at, {"cms_campaignname": 100}) for at in times[:-14]
            )
        trends.store(pool, readings, STEP)
    return pool


def _daemon_reading(at: datetime, ad: Values) -> Reading:
    daemon = Daemon(kind=KINDS[str(ad["mytype"])], name=str(ad["name"]))
    return Reading(daemon.series, at, read_figures(daemon.kind, ad))


def _add_queues(pool: Pool) -> None:
    rules = [
        {
            "counts": "missed",
            "level": "ce",
            "limit": 10,
            "window_minutes": 30,
            "stops_queue": False,
        },
        {
            "counts": "both",
            "level": "cores",
            "limit": 2_500,
            "window_minutes": None,
            "stops_queue": False,
        },
    ]
    names = [queue.name for queue in add_sample_queues(pool)]
    content = {"name": "Sample policy", "logic": "OR", "rules": rules, "queues": names}
    if policy := Policy.objects.filter(name=content["name"]).first():
        policies.store(policy, content, None, "created")
        return
    for ago, limit, change in RULE_EDITS:
        rules[0]["limit"] = limit
        policy = policies.store(policy or Policy(), content, None, change)
        policy.versions.filter(pk=policy.versions.latest("pk").pk).update(made_at=pool.now - ago)
