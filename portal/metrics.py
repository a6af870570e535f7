"""Prometheus's view, from the rollups. No label holds anything that a job's owner chose."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from capacity import metrics as capacity
from checklists.models import Checklist
from jobs.reports import demand_metrics, job_counts
from pools.daemons import metrics as daemon_metrics
from pools.models import Pool
from problems.models import Kind
from queues.batch_info.statistics import Statistics
from shares import metrics as shares
from throttling.board import STATES, Board

HELP = {
    "cores": "Cores by state.",
    "jobs": "Queued jobs by status.",
    "job_cores": "The cores of queued jobs by status.",
    "stale": "1 while a collector or schedd has old figures.",
    "polled_timestamp_seconds": "When it last answered.",
    "poll_duration_seconds": "How long that took.",
    "problems": "Open problems by kind.",
    "coverage_ratio": "The share of applicable queued jobs on which an attribute is valid.",
    "queue_cores": "A queue's cores by state.",
    "queue_jobs": "A queue's jobs by status.",
    "queue_workers": "A queue's workers by state.",
    "queue_state": "1 for the state that a queue is in, and 0 for the others.",
    "queue_throttled": "1 while its rules stop a queue.",
    "queue_limit_ratio": "Count over limit, for the queue's nearest rule.",
    **shares.HELP,
    **daemon_metrics.HELP,
    **demand_metrics.HELP,
    **capacity.HELP,
}
Sample = tuple[str, dict[str, str], float | None]


class Figures(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"condor_portal_{name}", text) for name, text in HELP.items()
        }
        for name, labels, value in _samples():
            if value is not None:  # unknown is left out, not zero
                families[name].add_sample(families[name].name, labels, float(value))
        yield from families.values()


class AnyFormat(BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Any, format_suffix: str | None = None
    ) -> Any:
        return renderers[0], renderers[0].media_type

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return None


class MetricsView(APIView):
    content_negotiation_class = AnyFormat

    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(Figures()), content_type=CONTENT_TYPE_LATEST)


def _samples() -> Iterator[Sample]:
    for pool in Pool.objects.exclude(kind=Pool.Kind.DUMP):
        for name, labels, value in (
            *_of_pool(pool),
            *capacity.samples(pool),
            *shares.samples(pool),
            *daemon_metrics.samples(pool),
            *demand_metrics.samples(pool),
            *_of_coverage(pool),
            *_of_queues(pool),
        ):
            yield name, {"pool": pool.name, **labels}, value
    for standing in Board().standings:
        queue, nearest = {"queue": standing.queue.name}, standing.decision.nearest
        for state in STATES:
            yield "queue_state", queue | {"state": state}, state == standing.state
        yield "queue_throttled", queue, standing.decision.throttled
        yield "queue_limit_ratio", queue, nearest.fullness if nearest else None
        yield "queue_workers", queue | {"state": "waiting"}, standing.waiting
        yield "queue_workers", queue | {"state": "running"}, standing.running


def _of_pool(pool: Pool) -> Iterator[Sample]:
    for state in ("used", "free", "unusable"):
        yield "cores", {"state": state}, getattr(pool, f"{state}_cores")
    for status, total in job_counts.queue_totals(pool).items():
        yield "jobs", {"status": status}, total.jobs
        yield "job_cores", {"status": status}, total.cores
    for row in (pool, *pool.schedds.all()):
        daemon = {"daemon": "collector" if row is pool else "schedd", "name": str(row)}
        yield "stale", daemon, row.stale
        yield (
            "polled_timestamp_seconds",
            daemon,
            row.polled_at.timestamp() if row.polled_at else None,
        )
        yield "poll_duration_seconds", daemon, row.poll_seconds
    kinds = Counter(pool.problems.filter(ended_at=None).values_list("kind", flat=True))
    yield from (("problems", {"kind": kind}, kinds[kind]) for kind in Kind.values)


def _of_coverage(pool: Pool) -> Iterator[Sample]:
    for checklist in Checklist.objects.all():
        recent = pool.trend_points.filter(
            series=checklist.series, member="", step_seconds=0, at__gt=pool.now - pool.stale_after
        )
        for point in recent.order_by("-at")[:1]:
            for attribute, percent in point.figures.items():
                yield (
                    "coverage_ratio",
                    {"checklist": checklist.name, "attribute": attribute},
                    percent / 100,
                )


def _of_queues(pool: Pool) -> Iterator[Sample]:
    statistics = Statistics(pool)
    for queue in statistics.membership.queues:
        report = statistics.queue(queue)
        for state, field in (("used", "running"), ("free", "freecpus")):
            yield "queue_cores", {"queue": queue.name, "state": state}, report[field]
        for status in ("idle", "held", "running"):
            yield "queue_jobs", {"queue": queue.name, "status": status}, report[f"{status}jobs"]
