"""How urgent a problem is: by its kind, and a step more if it affects much of the pool."""

from typing import NamedTuple

from problems.models import Kind, Severity
from web.templatetags.web import percent

LARGE_SHARE = 0.1

# Work has stopped, or the portal cannot see it.
CRITICAL_KINDS = {Kind.STALE_COLLECTOR, Kind.STALE_NEGOTIATOR, Kind.STOPPED_QUEUE}
# Work goes on, and nothing is lost by looking tomorrow. Any other kind is a warning.
NOTICE_KINDS = {
    Kind.HISTORY_GAP,
    Kind.SLOW_RULE,
    Kind.STRANDED_CORES,
    Kind.LOW_EFFICIENCY,
    Kind.THROTTLED_QUEUE,
    Kind.COVERAGE_FELL,
}


class Grade(NamedTuple):
    severity: Severity
    reason: str


def grade(kind: Kind, cores: int | None, pool_cores: int | None) -> Grade:
    if kind in CRITICAL_KINDS:
        return Grade(Severity.CRITICAL, "This kind of problem is always critical.")
    usual = Severity.NOTICE if kind in NOTICE_KINDS else Severity.WARNING
    reason = f"This kind of problem is a {usual.word}"
    if cores and pool_cores and cores >= LARGE_SHARE * pool_cores:
        share = percent(cores / pool_cores)
        reason += f", but the cores that this one affects come to {share} of the pool's."
        return Grade(Severity(usual + 1), reason)
    return Grade(usual, f"{reason}.")
