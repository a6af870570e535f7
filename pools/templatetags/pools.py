from typing import Any

from django import template
from django.template import Context

from pools.models import Pool

register = template.Library()


@register.inclusion_tag("pools/switcher.html", takes_context=True)
def pool_switcher(context: Context) -> dict[str, Any]:
    return {"pool": context.get("pool"), "pools": Pool.objects.all(), "user": context["user"]}


@register.simple_tag
def freshness(pool: Pool) -> dict[str, Any]:
    """The age of the oldest figures that count as fresh, and the schedds whose figures do not."""
    schedds = list(pool.schedds.all())
    times = [row.polled_at for row in (pool, *schedds) if row.polled_at and not row.stale]
    return {
        "as_of": min(times, default=pool.polled_at),
        "stale_schedds": [s for s in schedds if s.stale and (s.polled_at or s.error)],
        "first_poll": any(not row.polled_at and not row.error for row in (pool, *schedds)),
    }
