from django import template
from django.template import Context

from pools import selection
from portal import menu

register = template.Library()


@register.simple_tag(takes_context=True)
def navigation(context: Context) -> menu.Navigation:
    """A page that is about no pool keeps the menu of the one last looked at."""
    request = context["request"]
    visit = menu.Visit(request.user, context.get("pool") or selection.last_seen(request))
    return menu.navigation(visit, request.path, request.resolver_match.view_name)
