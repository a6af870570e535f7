from typing import Any

from django import template
from django.template import Context

from jobs.reports.lacking import has_sites
from usage.caveats import caveats_of
from usage.forms import DEFAULTS, ReportForm
from usage.importing.files import describe
from web.ranges import Range
from web.templatetags.web import UNKNOWN, count, label

register = template.Library()
register.filter("records", describe)


@register.filter
def hours(value: float | None) -> str:
    """A few minutes must not look like nothing."""
    if not isinstance(value, int | float):
        return UNKNOWN
    if 0 < value < 0.005:
        return "<0.01"
    return f"{value:,.0f}" if value >= 100 or not value else f"{value:.{1 if value >= 10 else 2}f}"


@register.filter
def brief(value: float | None) -> str:
    """Short enough for a tile."""
    for size, letter in (10**9, "bn"), (10**6, "M"):
        if value and value >= 10 * size:
            return f"{value / size:,.1f}\u00a0{letter}"
    return hours(value) if isinstance(value, float) else count(value)


@register.simple_tag(takes_context=True)
def narrowed(context: Context, key: str, name: str | None, by: str | None = None) -> str:
    """The page's URL with a name added to its filters, or with "" taken out."""
    query = context["request"].GET.copy()
    query.pop("page", None)
    query[key], query["by"] = "" if name == "" else label(name), by or key
    if not query[key]:
        del query[key]
    return f"?{query.urlencode()}"


@register.inclusion_tag("usage/panel.html", takes_context=True)
def usage_panel(
    context: Context, kind: str, name: str | None, period: Range | None = None
) -> dict[str, Any]:
    """The totals of one group, owner, workflow or site, over the days of a range or the last 30."""
    days = {"from": str(period.first_day), "to": str(period.last_day)} if period else {}
    pool = context["pool"]
    by = "workflow" if kind == "owner" else DEFAULTS["by"]
    if kind == "workflow" and has_sites(pool):
        by = "site"
    query = {kind: label(name), "by": by, **days}
    form = ReportForm(pool, query)
    if not form.is_valid():
        return {}
    return {
        "pool": pool,
        "query": query,
        "range": form.period,
        "total": form.report.total,
        "caveats": caveats_of(pool, form.period),
    }
