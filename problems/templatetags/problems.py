from collections import Counter
from datetime import timedelta
from typing import Any

from django import template
from django.template import Context

from pools.models import Daemon
from problems.detectors.daemon_health import subject_of
from problems.diagnosis.node_report import node_report
from problems.models import WORST_FIRST, Channel, Kind, Problem, Severity

register = template.Library()

SHOWN = 5
LATELY = timedelta(hours=72)


@register.inclusion_tag("problems/panel.html", takes_context=True)
def problem_panel(context: Context) -> dict[str, Any]:
    pool = context["pool"]
    problems = pool.problems.prefetch_related("acknowledgements__by")
    current = list(problems.filter(ended_at=None).order_by(*WORST_FIRST))
    pressing = [problem for problem in current if not problem.acknowledged]
    closed = problems.filter(ended_at__gt=pool.now - LATELY)
    return {
        **{name: context.get(name) for name in ("pool", "perms", "fresh", "request")},
        "problems": sorted(current, key=_place)[:SHOWN],
        "open": len(current),
        "unacknowledged": len(pressing),
        "by_severity": dict(Counter(each.severity_word for each in pressing if each.severity)),
        "without_history": pool.schedds.filter(poll_state__history_error__gt="").count(),
        "alerts_fail": Channel.objects.filter(enabled=True).exclude(last_error="").exists(),
        "closed": closed[:3],
        "closed_count": closed.count(),
    }


@register.inclusion_tag("problems/node_panel.html", takes_context=True)
def node_health(context: Context, node: str) -> dict[str, Any]:
    return {"pool": context["pool"], **node_report(context["pool"], node)}


@register.simple_tag(takes_context=True)
def daemon_problems(context: Context) -> list[Problem]:
    kinds = Kind.STALE_NEGOTIATOR, Kind.SATURATED_DAEMON
    return list(context["pool"].problems.filter(ended_at=None, kind__in=kinds))


@register.filter
def about(problems: list[Problem], daemon: Daemon) -> list[Problem]:
    return [problem for problem in problems if problem.subject == subject_of(daemon, problem.kind)]


def _place(problem: Problem) -> tuple[bool, bool]:
    """A failed check affects no known number of cores, and must not fall off the list."""
    is_urgent = problem.severity == Severity.CRITICAL or problem.kind == Kind.FAILED_CHECK
    return problem.acknowledged, not is_urgent
