"""How the pages of other apps hand jobs to a preview. Without the permission, these are empty."""

from django import template

from jobs.models import Job

register = template.Library()


@register.simple_tag
def action_bar(count: int) -> str:
    """On the job list: for its ticked rows, or for the `count` that pass its filters."""
    return ""


@register.simple_tag
def action_tick(job: Job) -> str:
    return ""


@register.simple_tag
def action_on_result(result_id: object) -> str:
    return ""
