"""New requests to propose for some jobs, from what they have used."""

from typing import NamedTuple

from django.db.models import Max, Q

from actions.resources import RESOURCES, Resource
from actions.selection import Selection

BY_POLICY = (3, 21, 26, 34, 46, 47)  # the hold codes with which limits are enforced


class Suggestion(NamedTuple):
    evidence: str
    cure: int | None  # the value, if some of the jobs were held for exceeding their request


def suggestions(selection: Selection) -> dict[str, Suggestion]:
    """By the field of an action."""
    measured = {name: each for name, each in RESOURCES.items() if each.used_column}
    return {name: _suggestion(each, selection) for name, each in measured.items()}


def _suggestion(resource: Resource, selection: Selection) -> Suggestion:
    held = Q(status="held", hold_code__in=BY_POLICY, hold_pattern__iregex=resource.hold_words)
    largest = {
        "requested": Max(resource.column),
        "used": Max(resource.used_column),
        "exceeded": Max(resource.column, filter=held),
    }
    parts = [jobs.aggregate(**largest) for jobs in selection.batches()]
    requested, used, exceeded = (max((p[name] or 0 for p in parts), default=0) for name in largest)
    # Use is sampled, so a job that was stopped at its limit may seem to have stayed far below it.
    value = resource.with_headroom(max(used, exceeded))
    is_a_raise = 0 < requested < value * resource.column_factor and (exceeded or used > requested)
    evidence = [
        f"Largest request: {resource.in_words(requested)}." if requested else "",
        f"Most used: {resource.in_words(used)}." if used else "No use has been measured.",
        f"Suggested: {value}, which leaves a quarter to spare." if is_a_raise else "",
    ]
    return Suggestion(" ".join(filter(None, evidence)), value if is_a_raise and exceeded else None)
