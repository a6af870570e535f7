from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from jobs.lists import JobList
from pools import selection, trends
from pools.models import Pool
from pools.selection import PoolListPage, PoolPage
from queues import forms
from queues.batch_info.statistics import Statistics
from queues.filters import QueueFilters, QueueJobFilters, WorkerFilters
from queues.models import ComputeElement, Queue, Worker
from queues.models.worker import ACTIVE, WAITING
from queues.serializers import QueueRowSerializer, WorkerSerializer
from queues.workers import failures, output, removal, strays, timeline, tracking
from queues.workers.descriptions import preview
from web import charts
from web.charts import Chart, ChartPanel, Line
from web.forms import refusals_as_messages, refuse_unused, valid
from web.lists import Listing
from web.templatetags.web import duration

CHARTS = (
    Chart(
        "Cores",
        (
            Line("running", "Used", "running", "area"),
            Line("totalcpus", "Offered", "offered", "dashed"),
        ),
    ),
    Chart("Jobs waiting", (Line("idlejobs", "Idle", "idle"), Line("heldjobs", "Held", "held"))),
    Chart("Jobs running", (Line("runningjobs", "Running", "running", "area"),)),
)
WORKER_LEVELS = Line("running", "Running", "running", "area"), Line("waiting", "Waiting", "idle")
WORKER_ENDINGS = (
    Line("finished", "Finished", "running"),
    Line("failed", "Failed", "held"),
    Line("missed", "Missed", "stale"),
    Line("cancelled", "Cancelled", "offered", "dashed"),
)
USERS_SHOWN = 20


def history(
    request: HttpRequest, workers: QuerySet[Worker], queue: Queue | None = None
) -> dict[str, Any]:
    """For `queues/history.html`: of a queue, or else of the workers of a CE."""
    now = timezone.now()
    panel = ChartPanel(request.GET, now)
    if queue and queue.pool and not queue.pool.is_dump:
        panel.add(partial(trends.points, queue.pool, queue.series), CHARTS)
    if workers.exists():
        step = duration(timeline.step_of(panel.range).total_seconds())
        panel.add(
            partial(timeline.points, workers, now),
            (
                Chart("Workers", WORKER_LEVELS),
                Chart(f"Workers ended, in each {step}", WORKER_ENDINGS),
            ),
        )
    return {"charts": panel, "failures": failures.grouped(workers, panel.range)}


class QueueList(PoolListPage):
    template_name = "queues/queues.html"
    noun = "queue"
    needs_pool = False
    filterset_class = QueueFilters
    serializer_class = QueueRowSerializer

    def rows(self) -> QuerySet[Queue]:
        return Queue.objects.select_related("site", "family").prefetch_related("pool")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        queues = list(kwargs.get("page", ()))
        statistics = Statistics(self.pool) if self.pool else None
        workers: dict[int, Counter[str]] = defaultdict(Counter)
        active = Worker.objects.filter(queue__in=queues, state__in=ACTIVE).values_list(
            "queue", "state"
        )
        for queue_id, state, count in active.annotate(Count("pk")):
            workers[queue_id]["waiting" if state in WAITING else state] += count
        lines = [
            (q, statistics.queue(q) if statistics and q.pool else None, workers[q.pk])
            for q in queues
        ]
        if statistics:
            pool = statistics.pool
            kwargs["cluster"] = statistics.cluster()
            kwargs["machines"] = None if pool.cores is None else pool.machines.count()
        return super().get_context_data(lines=lines, **kwargs)


class OfAQueue(PoolPage):
    needs_pool = False

    def find_pool(self) -> Pool | None:
        self.queue = get_object_or_404(Queue, pk=self.kwargs["pk"])
        return self.queue.pool or selection.for_page(self.request)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(queue=self.queue, **kwargs)


class QueuePage(OfAQueue):
    template_name = "queues/queue.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        queue = self.queue
        calculator = forms.CalculatorForm(queue, self.request.GET)
        refuse_unused(calculator, self.request.GET, also=("pool", *charts.PARAMETERS))
        size = calculator.size() if calculator.is_valid() else None
        template = queue.template_for(queue.links.first())
        description, fault = preview(queue, template, size) if template else ("", "")
        return super().get_context_data(
            form=calculator,
            size=size,
            factor=size and queue.factor_for(size.job_type, size.resource_type),
            description=description,
            description_fault=fault,
            ce_links=queue.ces.all(),
            **history(self.request, queue.workers.all(), queue),
            **(self._figures(queue.pool) if queue.pool else {}),
        )

    def _figures(self, pool: Pool) -> dict[str, Any]:
        queue, statistics = self.queue, Statistics(pool)
        owners = Counter[str]()
        for group in statistics.by_queue[queue.pk]:
            owners[group.owner or ""] += group.jobs
        return {
            "report": statistics.queue(queue),
            "users": list(
                statistics.users(
                    queue, [name for name, _ in owners.most_common(USERS_SHOWN) if name]
                ).items()
            ),
        }


class CePage(PoolPage):
    template_name = "queues/ce.html"
    needs_pool = False

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ce = get_object_or_404(ComputeElement, pk=self.kwargs["pk"])
        past = history(self.request, Worker.objects.filter(ce=ce.name))
        return super().get_context_data(ce=ce, **past)


class QueueJobs(OfAQueue, JobList):
    template_name = "queues/jobs.html"
    needs_pool = True

    def listing(self) -> Listing:
        filters = QueueJobFilters(self.parameters(), self.rows(), queue=self.queue)
        return Listing(filters.form, filters.qs, filters.exact_count())


class WorkerList(PoolListPage):
    template_name = "queues/workers.html"
    noun = "worker"
    default_sort = "-created_at"
    filterset_class = WorkerFilters
    serializer_class = WorkerSerializer

    def rows(self) -> QuerySet[Worker]:
        return Worker.objects.prefetch_related("queue", "schedd")


class WorkerPage(PoolPage):
    template_name = "queues/worker.html"
    needs_pool = False

    def find_pool(self) -> Pool | None:
        self.worker = get_object_or_404(Worker, pk=self.kwargs["pk"])
        return self.worker.queue.pool

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        job = tracking.jobs_of([self.worker]).get(self.worker.pk)
        return super().get_context_data(worker=self.worker, job=job, output=output.of(self.worker))


@require_POST
def pause(request: HttpRequest, pk: int, ce: int | None = None) -> HttpResponse:
    queue = get_object_or_404(Queue, pk=pk)
    row = queue if ce is None else get_object_or_404(ComputeElement, pk=ce)
    if not request.user.has_perm(f"queues.change_{row._meta.model_name}"):
        raise PermissionDenied("Only Operators can pause a queue or a CE.")
    with refusals_as_messages(request):
        forms.pause(row, **valid(forms.PauseForm(request.POST)).cleaned_data)
        messages.success(request, f"{row} is {'paused' if row.is_paused else 'no longer paused'}.")
    return redirect(queue)


@require_POST
@permission_required("queues.change_queue", raise_exception=True)
def remove_worker(request: HttpRequest, pk: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=pk)
    with refusals_as_messages(request):
        removal.ask_to_remove(worker, str(request.user))
    return redirect(worker)


def _on_workers(act: Callable[[Queue, str], int], counted: str) -> Callable[..., HttpResponse]:
    @require_POST
    @permission_required("queues.change_queue", raise_exception=True)
    def view(request: HttpRequest, pk: int) -> HttpResponse:
        queue = get_object_or_404(Queue, pk=pk)
        messages.success(request, f"{counted}: {act(queue, str(request.user)):,}.")
        return redirect(queue)

    return view


write_off = _on_workers(
    lambda queue, by: tracking.write_off(queue.workers.all(), by), "Workers written off"
)
remove_waiting = _on_workers(
    removal.ask_to_remove_waiting, "Waiting workers that the next cycles will remove"
)
adopt_strays = _on_workers(strays.adopt, "Pilots adopted as workers")
remove_strays = _on_workers(strays.discard, "Pilots that the next cycles will remove")


@require_POST
@permission_required("queues.change_switch", raise_exception=True)
def flip_switch(request: HttpRequest) -> HttpResponse:
    with refusals_as_messages(request):
        switch = forms.flip_switch(**valid(forms.SwitchForm(request.POST)).cleaned_data)
        messages.success(request, f"{switch}.")
    return redirect("throttling")
