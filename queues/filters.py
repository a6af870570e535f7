from typing import Any

import django_filters
from django.db.models import Q, QuerySet

from jobs.filters import JobFilters, Rows
from pools.filters import PoolFilter
from pools.models import Pool
from queues.membership import Membership
from queues.models import ComputeElement, Queue, Site, SiteFamily, State
from queues.models.worker import ACTIVE, WAITING
from web.filters import Filters, NameOrPartFilter, SortFilter, YesNoFilter

_GROUPS = {"waiting": WAITING, "active": ACTIVE}


class QueueFilters(Filters):
    pool = PoolFilter(method="filter_pool")
    name = django_filters.CharFilter(lookup_expr="icontains", label="Name contains")
    site = NameOrPartFilter("site__name", Site, "Site")
    family = NameOrPartFilter("family__name", SiteFamily, "Family")
    mode = django_filters.ChoiceFilter(
        choices=[(m, m) for m in Queue.Mode.values], empty_label="Any", label="Mode"
    )
    sort = SortFilter("order", "name", "mode")

    def filter_pool(self, queues: QuerySet[Queue], _: str, pool: Pool) -> QuerySet[Queue]:
        """Those in no pool are shown with every pool, or they would be on no page."""
        return queues.filter(Q(pool=pool) | Q(pool=None))


class WorkerFilters(Filters):
    pool = PoolFilter("queue__pool")
    queue = NameOrPartFilter("queue__name", Queue, "Queue")
    state = django_filters.ChoiceFilter(
        choices=[*State.choices, *((name, f"Any {name}") for name in _GROUPS)],
        empty_label="Any",
        method="filter_state",
        label="State",
    )
    ce = NameOrPartFilter("ce", ComputeElement, "CE")
    resource_type = django_filters.CharFilter(label="Resource type")
    unaccounted = YesNoFilter(label="Unaccounted")
    sort = SortFilter("created_at")

    def filter_state(self, workers: QuerySet[Any], _: str, state: str) -> QuerySet[Any]:
        return workers.filter(state__in=_GROUPS.get(state, [state]))


class QueueJobFilters(JobFilters):
    """The jobs that a queue's figures count."""

    def __init__(self, *args: Any, queue: Queue, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.own = Membership(queue.pool).belonging_to(queue.pk) if queue.pool else Q(pk=None)

    def narrow(self, rows: Rows) -> Rows:
        return rows.filter(
            self.own, queued=True, nice=False, has_copy=False, schedd__pool=self.clock
        )
