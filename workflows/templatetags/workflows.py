"""Panels for the pages of jobs, workflows and owners."""

from typing import Any

from django import template
from django.template import Context

from jobs.models import Job
from web.templatetags.web import name_in, rate, size
from workflows.completion.dags import Dag, manager_of
from workflows.completion.progress import progress_of
from workflows.sizing.advice import ENOUGH_JOBS, Advice
from workflows.sizing.needs import CORES

register = template.Library()

DAGS_SHOWN = 5


@register.inclusion_tag("workflows/job_panel.html", takes_context=True)
def dag_of_job(context: Context, job: Job) -> dict[str, Any]:
    if job.dag is not None:
        return {"pool": context["pool"], "dag": Dag(job)}
    return {"pool": context["pool"], "job": job, "manager": manager_of(job)}


@register.inclusion_tag("workflows/progress_panel.html", takes_context=True)
def workflow_progress(context: Context, label: str) -> dict[str, Any]:
    pool, name = context["pool"], name_in(label)
    progress = progress_of(pool, [name])[name]
    managers = Job.objects.filter(pk__in=progress.dag_managers).select_related("schedd__pool")
    shown = list(managers.order_by("-queued", "succeeded", "-submitted_at")[:DAGS_SHOWN])
    if not shown and progress.why_unknown and progress.since:  # its DAG can have another name
        first = Job.objects.filter(submitted_at=progress.since, workflow=name)
        node = first.filter(schedd__in=pool.schedds.values("pk")).first()
        shown = [manager] if node and (manager := manager_of(node)) else []
    return {
        "pool": pool,
        "progress": progress,
        "dags": [Dag(manager) for manager in shown],
        "more_dags": max(len(progress.dag_managers) - DAGS_SHOWN, 0),
    }


@register.simple_tag
def enough_jobs() -> int:
    return ENOUGH_JOBS


@register.filter
def of_resource(amount: float | None, advice: Advice) -> str:
    if advice.resource != CORES or amount is None:
        return size(amount, "MB")
    return f"{rate(round(amount, 2))}\u00a0{'core' if amount == 1 else 'cores'}"


@register.inclusion_tag("workflows/histogram.html")
def histogram(advice: Advice) -> dict[str, Any]:
    """Places are in per cent of the chart. A bar is never too low to be seen."""
    width, top = 100 / len(advice.bins), advice.bins[-1].up_to
    tallest = max(each.jobs + each.stopped_jobs for each in advice.bins)
    bars = []
    for number, each in enumerate(advice.bins):
        if jobs := each.jobs + each.stopped_jobs:
            height = max(85 * jobs / tallest, 3)
            place = {"x": number * width, "width": 0.9 * width, "y": 100 - height, "height": height}
            bars.append({name: f"{value:.1f}" for name, value in place.items()} | {"bin": each})
    marks = {"requested": advice.requested, "advised": advice.request if advice.line else None}
    return {
        "advice": advice,
        "bars": bars,
        "top": advice.bins[-2].up_to,  # the last bin is a spare
        "marks": {name: f"{100 * at / top:.1f}" for name, at in marks.items() if at and at <= top},
    }
