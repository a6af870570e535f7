"""What went wrong in the sample pool's past, so that its charts have dips and marks."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from django.urls import reverse

from history import endings, queue_readings
from pools import trends
from pools.models import Pool
from problems.models import Kind

SITE, QUEUE = "T2_XC_Canyon", "sample-Canyon"
SITE_SHARE = 0.2  # of the pool
# How long ago each began, and for how long it lasted.
SITE_OUTAGE = timedelta(days=3, hours=7), timedelta(hours=5)
POOL_OUTAGE = timedelta(days=100, hours=3), timedelta(minutes=50)
# How long ago each was made, the limit on missed workers that it set, and what it was.
RULE_EDITS = (timedelta(days=25), 20, "created"), (timedelta(days=2, hours=20), 10, "changed")


class Outage(NamedTuple):
    start: datetime
    end: datetime
    depth: float = 1  # the share of running jobs that it stopped

    def share_of(self, time: int, step: int) -> float:
        overlap = min(self.end.timestamp(), time + step) - max(self.start.timestamp(), time)
        return max(overlap, 0) / step


def stage(pool: Pool) -> dict[tuple[str, str], list[Outage]]:
    """Records their problems and throttles. Returns the outages of each series and member."""
    at_site, everywhere = (
        Outage(pool.now - ago, pool.now - ago + length)
        for ago, length in (SITE_OUTAGE, POOL_OUTAGE)
    )
    outages: dict[tuple[str, str], list[Outage]] = defaultdict(lambda: [everywhere])
    outages[trends.POOL_SERIES, ""].append(at_site._replace(depth=SITE_SHARE))
    for series in (queue_readings.series("site"), endings.series("site")):
        outages[series, SITE].append(at_site)

    evidence = "It reported no negotiation cycle, so no job started."
    link = reverse("daemons", query={"pool": pool.name})
    _add_problem(pool, Kind.STALE_NEGOTIATOR, "MAIN@cm.sample.example", evidence, link, everywhere)
    for queue in pool.queues.filter(name=QUEUE):
        outages[queue.series, ""].append(at_site)
        evidence = "Its workers kept failing: /cvmfs: Transport endpoint is not connected."
        link = queue.get_absolute_url()
        _add_problem(pool, Kind.FAILING_WORKERS, QUEUE, evidence, link, at_site)
        queue.episodes.create(
            started_at=at_site.start + timedelta(minutes=50),
            ended_at=at_site.end,
            reason="ce1.canyon.example:9619 missed 24 in 30 min, limit 20",
        )
    return outages


def _add_problem(
    pool: Pool, kind: Kind, subject: str, evidence: str, link: str, at: Outage
) -> None:
    pool.problems.create(
        kind=kind,
        subject=subject,
        evidence=evidence,
        link=link,
        started_at=at.start,
        ended_at=at.end,
    )
