"""Each page shows what is stored. A button asks a question, and comes back to the page."""

from collections.abc import Iterable
from typing import Any

from celery import Task
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.core.exceptions import PermissionDenied, ValidationError
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from pools import questions, selection
from pools.models import Pool, Question
from portal import tasks
from portal.guides import checks, pool_steps, queue_steps
from portal.guides.forms import KINDS, LOCAL_PILOT, ConnectForm, DemandForm, QueueForm
from portal.guides.steps import Finding, all_pass, any_waits
from queues import sending
from queues.models import Queue, SubmitTemplate
from throttling.provisioning.requests import ask_for_workers
from web.edits.editing import edit, update
from web.forms import refusals_as_messages

LIVE_POOLS = Pool.objects.filter(kind=Pool.Kind.LIVE)
LIVE_QUEUES = Queue.objects.filter(pool__kind=Pool.Kind.LIVE)

may_set_up_pools = permission_required(
    ("pools.add_pool", "pools.change_pool"), raise_exception=True
)
may_set_up_queues = permission_required(
    ("queues.add_queue", "queues.change_queue", "queues.add_workerrequest"), raise_exception=True
)


@may_set_up_pools
def connect_pool(request: HttpRequest) -> HttpResponse:
    # Whoever goes Back to correct an address means the pool that has never answered.
    name = request.POST.get("name", "").strip()
    silent = [pool for pool in LIVE_POOLS.filter(polled_at=None) if pool.name == name]
    form = ConnectForm(request.POST or None, instance=silent[0] if silent else None)
    if form.is_valid():
        return _check_pool(request, form.save())
    return _form_page(request, "connect_pool", form, live_pools=LIVE_POOLS.all())


@may_set_up_pools
def pool_settings(request: HttpRequest, pk: int) -> HttpResponse:
    form = ConnectForm(request.POST or None, instance=get_object_or_404(LIVE_POOLS, pk=pk))
    if form.is_valid():
        return _check_pool(request, form.save())
    return _form_page(request, "pool_settings", form, pool=LIVE_POOLS.get(pk=pk))


@may_set_up_pools
def pool_guide(request: HttpRequest, pk: int) -> HttpResponse:
    pool = get_object_or_404(LIVE_POOLS, pk=pk)
    if request.method == "POST":
        return _check_pool(request, pool)
    question = _latest(pool, tasks.check_pool, checks.pool_subject(pool))
    steps = pool_steps.steps(pool, question)
    context = {
        "pool": pool,
        "question": question,
        "steps": steps,
        "connected": all_pass(steps.values()),
        "refresh_seconds": _refresh_seconds(steps.values()),
        "sample": Pool.objects.filter(kind=Pool.Kind.SAMPLE).first(),
    }
    return render(request, "guides/pool.html", context)


@may_set_up_queues
def first_queue(request: HttpRequest) -> HttpResponse:
    pool, kind = selection.for_page(request), request.GET.get("kind", LOCAL_PILOT)
    template = SubmitTemplate.objects.filter(name__in=KINDS.keys() & {kind}).first()
    live_pools = list(LIVE_POOLS.all())
    if request.method == "POST":
        _require_choosing(request)
    form = None
    if pool and pool in live_pools and template and sending.may_choose(request.user):
        form = QueueForm.for_new_queue(request.POST or None, pool, template)
        if form.is_valid():
            with refusals_as_messages(request):
                return _check_queue(request, form.save())
    return _form_page(
        request,
        "first_queue",
        form,
        pool=pool,
        live_pools=live_pools,
        kind=kind,
        kinds=KINDS,
        template=template,
        queues=LIVE_QUEUES.filter(pool=pool).order_by("-pk")[:5],
    )


@may_set_up_queues
def queue_settings(request: HttpRequest, pk: int) -> HttpResponse:
    _require_choosing(request)
    queue, pool = _queue_and_pool(pk)
    if not (queue.template and QueueForm.fits(queue)):
        return redirect("admin:queues_queue_change", pk)
    form = QueueForm(request.POST or None, Queue.objects.get(pk=pk), pool, queue.template)
    if form.is_valid():
        with refusals_as_messages(request):
            return _check_queue(request, form.save())
    return _form_page(request, "queue_settings", form, pool=pool, queue=queue)


@may_set_up_queues
def queue_guide(request: HttpRequest, pk: int) -> HttpResponse:
    queue, pool = _queue_and_pool(pk)
    if request.method == "POST":
        return _check_queue(request, queue)
    question = _latest(pool, tasks.check_queue, checks.queue_subject(queue, pool))
    progress = queue_steps.progress(queue, pool, question)
    steps = progress.before | progress.pilot
    context = {
        "pool": pool,
        "queue": queue,
        "question": question,
        "progress": progress,
        "steps": steps,
        "refresh_seconds": _refresh_seconds(steps.values()),
    }
    return render(request, "guides/queue.html", context)


@require_POST
@may_set_up_queues
def send_test_pilot(request: HttpRequest, pk: int) -> HttpResponse:
    """`seen` is the request that the page showed, so that a second click or user adds no pilot."""
    with refusals_as_messages(request), edit():
        queue, _ = _queue_and_pool(pk)
        latest = queue.requests.last()
        if request.POST.get("seen", "") != str(latest.pk if latest else ""):
            raise ValidationError("A pilot has been asked for since that page was shown.")
        if queue.mode == Queue.Mode.PAUSED:
            raise ValidationError("The queue is paused.")
        if queue.mode != Queue.Mode.ACTIVE:  # and any other demand would send more than this one
            update(queue, {"mode": Queue.Mode.ACTIVE, "demand": Queue.Demand.ON_REQUEST})
        ask_for_workers(queue, request.user, 1, key=f"test after {latest.pk if latest else 0}")
    return _check_queue(request, Queue.objects.get(pk=pk))


@may_set_up_queues
def queue_demand(request: HttpRequest, pk: int) -> HttpResponse:
    queue, pool = _queue_and_pool(pk)
    form = DemandForm(request.POST or None, instance=queue)
    if form.is_valid():
        form.save_changes()
        messages.success(request, f"{queue} is set up. Throttle rules can now be added below.")
        return redirect(reverse("queue", args=[pk], query={"pool": pool.name}))
    return _form_page(request, "queue_demand", form, pool=pool, queue=queue)


def _check_pool(request: HttpRequest, pool: Pool) -> HttpResponse:
    subject = checks.pool_subject(pool)
    questions.ask(pool, tasks.check_pool, request.user, f"Check of {pool}", subject)
    return redirect("pool-guide", pool.pk)


def _check_queue(request: HttpRequest, queue: Queue) -> HttpResponse:
    queue, pool = _queue_and_pool(queue.pk)
    subject = checks.queue_subject(queue, pool)
    questions.ask(pool, tasks.check_queue, request.user, f"Check of {queue}", subject)
    return redirect("queue-guide", queue.pk)


def _latest(pool: Pool, task: "Task[Any, Any]", subject: str) -> Question | None:
    """Whoever asked it, so that a colleague sees the same page."""
    asked = pool.questions.filter(topic=questions.topic_of(task), subject=subject)
    return asked.order_by("asked_at").last()


def _queue_and_pool(pk: int) -> tuple[Queue, Pool]:
    pool = get_object_or_404(LIVE_POOLS, queues=pk)
    return get_object_or_404(pool.queues, pk=pk), pool


def _require_choosing(request: HttpRequest) -> None:
    if not sending.may_choose(request.user):
        raise PermissionDenied("This needs the permission “Can change submit template”.")


def _refresh_seconds(findings: Iterable[Finding]) -> int:
    return 2 if any_waits(findings) else 30


def _form_page(
    request: HttpRequest, name: str, form: BaseForm | None, **context: Any
) -> HttpResponse:
    status = 400 if form and form.errors else 200
    return render(request, f"guides/{name}.html", {"form": form, **context}, status=status)
