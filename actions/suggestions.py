"""New requests to propose for some jobs, from what they have used."""

from typing import NamedTuple

from django.db.models import Count, F, Max, Q

from actions.resources import RESOURCES, Resource
from actions.selection import Selection

NEAR_THE_LIMIT = 0.9


class Suggestion(NamedTuple):
    evidence: str
    value: int | None
    explains_a_hold: bool  # a held job has used about all that it asks for


def suggestions(selection: Selection) -> dict[str, Suggestion]:
    """By the field of an action."""
    measured = {name: each for name, each in RESOURCES.items() if each.used_column}
    return {name: _suggestion(each, selection) for name, each in measured.items()}


def _suggestion(resource: Resource, selection: Selection) -> Suggestion:
    at_limit = {f"{resource.used_column}__gte": F(resource.column) * NEAR_THE_LIMIT}
    parts = [
        jobs.aggregate(
            requested=Max(resource.column),
            used=Max(resource.used_column),
            held=Count("pk", filter=Q(status="held", **at_limit)),
        )
        for jobs in selection.batches()
    ]
    requested, used, held = (
        max(filter(None, (part[name] for part in parts)), default=None)
        for name in ("requested", "used", "held")
    )
    value, show = resource.suggest(requested, used), resource.stored_in_words
    evidence = [
        f"Largest request: {show(requested)}." if requested else "",
        f"Most used: {show(used)}." if used else "No use has been measured.",
        f"Suggested: {value}, which is a quarter more than that, rounded up." if value else "",
    ]
    return Suggestion(" ".join(filter(None, evidence)), value, bool(value and held))
