from django import template
from django.template import Context

from checklists.models import Entry
from history.concerns import About, Attribute
from history.marks import Marks
from web.ranges import Range

register = template.Library()


@register.simple_tag(takes_context=True)
def chart_marks(context: Context, about: About | Entry, period: Range) -> Marks:
    return Marks(Attribute(context["pool"], about) if isinstance(about, Entry) else about, period)
