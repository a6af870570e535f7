from typing import Any

from django import template
from django.template import Context

from jobs.columns import COLUMNS
from jobs.models import Job
from jobs.reports import table
from jobs.reports.demand import has_demand
from jobs.reports.facts import in_words
from jobs.reports.lacking import has_sites
from pools.models import Pool
from web.filters import sorted_by
from web.templatetags.web import count_link, label

register = template.Library()

JOBS_SHOWN = 15

register.filter(has_demand)
register.filter(has_sites)


@register.filter
def column_label(name: str) -> str:
    return COLUMNS[name].label


@register.filter
def column_text(job: Job, name: str) -> str:
    return in_words(getattr(job, name), COLUMNS[name].unit)


@register.filter
def has(job: Job, name: str) -> bool:
    return getattr(job, name) is not None


@register.simple_tag
def default_columns(pool: Pool) -> list[table.TableColumn]:
    return table.layout(table.defaults(() if has_sites(pool) else ["site"]))


@register.inclusion_tag("jobs/node_panel.html", takes_context=True)
def node_jobs(context: Context, node: str) -> dict[str, Any]:
    jobs = Job.objects.filter(node=node, schedd__pool=context["pool"]).select_related("schedd")
    return {
        "pool": context["pool"],
        "node": node,
        "total": jobs.count(),
        "jobs": sorted_by(jobs, ["started_at"], descending=True)[:JOBS_SHOWN],
    }


@register.simple_tag(takes_context=True)
def summary_link(context: Context, value: int | None, **filters: Any) -> str:
    """Links a count in a summary's `row` to the jobs behind it."""
    return count_link(context, value, "jobs", **_own(context), **filters)


def _own(context: Context) -> dict[str, str]:
    return {context["noun"]: label(context["row"]["name"])}
