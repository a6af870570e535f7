"""How figures, times and links look on every page. Unknown is a dash, never a zero."""

import re
from datetime import datetime
from typing import Any

from django import template
from django.forms import BoundField, CheckboxInput, Select
from django.template import Context
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from web.charts import bar_segments

register = template.Library()

NO_LABEL = "(none)"
UNKNOWN = format_html('<span class="unknown" title="{}">–</span>', "Unknown")  # noqa: RUF001


@register.filter
def known(value: object) -> object:
    return UNKNOWN if value is None or value == "" else value


@register.filter
def label(value: str | None) -> str:
    return value or NO_LABEL


def name_in(label: str) -> str | None:
    """Undoes `label`."""
    return None if label == NO_LABEL else label


@register.filter
def breakable(name: str) -> str:
    """Lets a long name wrap where its parts meet."""
    return format_html_join("", "{}<wbr>", ([part] for part in re.split(r"(?<=[_./@-])", name)))


@register.filter
def count(value: float | None) -> str:
    return f"{value:,.0f}" if isinstance(value, int | float) else UNKNOWN


@register.filter
def rate(value: float | None) -> str:
    if not isinstance(value, int | float):
        return UNKNOWN
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@register.filter
def percent(fraction: float | None) -> str:
    if not isinstance(fraction, int | float):
        return UNKNOWN
    if 0 < fraction < 0.005 or 0.995 <= fraction < 1:  # rounding would say "none" or "all"
        return f"{min(max(100 * fraction, 0.1), 99.9):.1f}\u00a0%"
    return f"{100 * fraction:,.0f}\u00a0%"


@register.filter
def share(part: float | None, whole: float | None) -> float | None:
    return part / whole if isinstance(part, int | float) and whole else None


@register.filter
def duration(seconds: float | None) -> str:
    if not isinstance(seconds, int | float):
        return UNKNOWN
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days:,}\u00a0d" + (f"\u00a0{hours}\u00a0h" if hours else "")
    if hours:
        return f"{hours}\u00a0h" + (f"\u00a0{minutes}\u00a0min" if minutes else "")
    if minutes:
        return f"{minutes}\u00a0min" + (
            f"\u00a0{seconds}\u00a0s" if seconds and minutes < 10 else ""
        )
    return f"{seconds}\u00a0s"


@register.filter
def size(amount: float | None, unit: str = "B") -> str:
    """In HTCondor's manner: a MB is 1,024 KB."""
    if not isinstance(amount, int | float):
        return UNKNOWN
    units = ["B", "KB", "MB", "GB", "TB", "PB"]
    step = units.index(unit)
    while amount >= 1024 and step < len(units) - 1:
        amount, step = amount / 1024, step + 1
    return f"{amount:,.1f}".removesuffix(".0") + f"\u00a0{units[step]}"


@register.filter
def clock(moment: datetime | None) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}" if moment else UNKNOWN


@register.simple_tag(takes_context=True)
def ago(context: Context, moment: datetime | None) -> str:
    """A dump's times are shown as they are: "ago" would be counted from the wrong day."""
    if not moment:
        return UNKNOWN
    if getattr(context.get("pool"), "is_dump", False):
        words, age = f"{timezone.localtime(moment):%Y-%m-%d %H:%M %Z}", ""
    else:
        seconds = (timezone.now() - moment).total_seconds()
        words = f"{duration(seconds)} ago" if seconds >= 0 else f"in {duration(-seconds)}"
        age = format_html(' data-age="{}"', round(seconds))  # portal.js counts on from it
    return format_html(
        '<time datetime="{}" title="{}"{}>{}</time>', moment.isoformat(), clock(moment), age, words
    )


@register.simple_tag(takes_context=True)
def link(context: Context, view: str, /, *args: object, **filters: Any) -> str:
    """The URL of a page of the current pool. `carry` is a dictionary of more filters."""
    pool = {"pool": context["pool"].name} if context.get("pool") else {}
    carried = filters.pop("carry", None) or {}
    query = {
        name: value for name, value in (pool | carried | filters).items() if value not in (None, "")
    }
    return reverse(view, args=args, query=query)


@register.simple_tag(takes_context=True)
def count_link(
    context: Context, value: int | None, view: str, /, *args: object, **filters: Any
) -> str:
    """A count that links to its rows, if it has any."""
    if not value:
        return format_html('<span class="zero">{}</span>', count(value))
    return format_html('<a href="{}">{}</a>', link(context, view, *args, **filters), count(value))


@register.simple_tag(takes_context=True)
def sort_link(context: Context, name: str, title: str, first: str = "-") -> SafeString:
    current = context.get("sort") or ""
    query = context["request"].GET.copy()
    query.pop("page", None)
    if current.lstrip("-") != name:
        query["sort"], state = first + name, ""
    elif current.startswith("-"):
        query["sort"], state = name, "descending"
    else:
        query["sort"], state = "-" + name, "ascending"
    return format_html('<a class="sort {}" href="?{}">{}</a>', state, query.urlencode(), title)


@register.inclusion_tag("web/bar.html")
def bar(**amounts: float | None) -> dict[str, Any]:
    return {"segments": bar_segments(list(amounts.items()))}


@register.inclusion_tag("web/bar.html")
def meter(fraction: float | None, colour: str = "running") -> dict[str, Any]:
    if not isinstance(fraction, int | float):
        return {}
    return {"segments": bar_segments([(colour, fraction), ("track", max(1 - fraction, 0))])}


@register.filter
def control(field: BoundField) -> str:
    kinds = {Select: "form-select", CheckboxInput: "form-check-input"}
    widget = field.field.widget
    style = next((css for kind, css in kinds.items() if isinstance(widget, kind)), "form-control")
    return field.as_widget(attrs={"class": style + (" is-invalid" if field.errors else "")})
