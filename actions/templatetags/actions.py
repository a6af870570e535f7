"""How the pages of other apps hand jobs to a preview. Without the permission, these are empty."""

from typing import Any

from django import template
from django.http import QueryDict
from django.template import Context
from django.utils.html import format_html
from django.utils.http import urlencode

from actions.kinds import Kind
from actions.models import PERMISSION
from jobs.filters import JobFilters
from jobs.models import Job
from web.templatetags.web import link

register = template.Library()


@register.inclusion_tag("actions/bar.html", takes_context=True)
def action_bar(context: Context) -> dict[str, Any]:
    """On the job list: for its ticked rows, or for all that pass its filters."""
    if not _may_act(context):
        return {}
    filters = QueryDict(mutable=True)
    for name, values in context["request"].GET.lists():
        if name in JobFilters.base_filters and name not in ("pool", "sort"):
            filters.setlist(name, [value for value in values if value.strip()])
    if not filters.get("queued"):
        filters["queued"] = "true"
    if str(filters["queued"]).lower() in ("false", "0"):
        return {}
    return {"pool": context["pool"], "filters": filters.urlencode()}


@register.simple_tag(takes_context=True)
def action_tick(context: Context, job: Job) -> str:
    if not (_may_act(context) and _is_open_to_actions(job)):
        return ""
    return format_html(
        '<input class="form-check-input me-2" type="checkbox" form="act" name="job" value="{}"'
        ' aria-label="Tick job {}">',
        job.pk,
        job.job_id,
    )


@register.simple_tag(takes_context=True)
def action_on_job(context: Context, job: Job) -> str:
    verb = "Release" if job.status == "held" else "Hold"
    is_open = _is_open_to_actions(job)
    return _button(context, f"{verb}, edit or remove…", job=job.pk) if is_open else ""


@register.simple_tag(takes_context=True)
def action_on_result(context: Context, result_id: object) -> str:
    return _button(context, "Act on these jobs…", query=result_id)


@register.simple_tag(takes_context=True)
def action_on_held(context: Context, group: dict[str, Any], only: dict[str, str]) -> str:
    """`only` has the held page's own filters."""
    terms = {name: "" if group[name] is None else group[name] for name in ("code", "message")}
    return _button(context, "Release, edit or remove…", held=urlencode(only | terms))


@register.simple_tag(takes_context=True)
def action_on_machine(context: Context, name: str) -> str:
    machine = context["pool"].machines.filter(name=name).first() if _may_act(context) else None
    if machine is None:
        return ""
    kind = Kind.CANCEL_DRAIN if machine.drain_reason else Kind.DRAIN
    return _button(context, f"{kind.label}…", machine=name, action=kind.value)


def _button(context: Context, words: str, **subject: object) -> str:
    if not _may_act(context):
        return ""
    address = link(context, "new-action", **subject)
    return format_html(
        '<a class="btn btn-sm btn-outline-secondary" href="{}">{}</a>', address, words
    )


def _may_act(context: Context) -> bool:
    return PERMISSION in (context.get("perms") or ())


def _is_open_to_actions(job: Job) -> bool:
    return job.queued and job.status in Kind.REMOVE.statuses
