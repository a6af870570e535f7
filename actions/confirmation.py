"""Who may act, and the step from a preview to an action."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from actions.kinds import Outcome, State
from actions.models import PERMISSION, Access, Action

STARTS_WITHIN = timedelta(minutes=5)
NOT_PERMITTED = "Acting on jobs and machines needs a permission that an Administrator can give you."


def require_permission(user: Any) -> None:
    if not (user and user.has_perms([PERMISSION, "pools.view_pool"])):
        raise PermissionDenied(NOT_PERMITTED)


def access_for(action: Action) -> Access:
    """Asked at confirmation, and again before each batch. It reads everything afresh."""
    stored = Action.objects.select_related("user", "pool").get(pk=action.pk)
    require_permission(stored.user)
    if stored.pool is None:
        raise ValidationError("The pool has been deleted.")
    access = Access.to(stored.pool)
    if access.why_off:
        raise ValidationError(access.why_off)
    return access


def confirm(action: Action, user: Any, count: int | None) -> bool:
    """True for the one caller that is to start the task. Any other confirmation does nothing."""
    require_permission(user)
    if action.user != user:
        raise PermissionDenied("Only the person who asked for a preview can confirm it.")
    if action.confirmed_at:
        return False
    access_for(action)
    if action.state == State.EXPIRED:
        raise ValidationError("This preview has expired. Make a new one.")
    if count != action.jobs and (action.needs_count or count is not None):
        raise ValidationError({"count": f"Type the number of jobs, {action.jobs}, to confirm."})
    now = timezone.now()
    is_first = Action.objects.filter(pk=action.pk, confirmed_at=None).update(
        confirmed_at=now,
        deadline=now + STARTS_WITHIN,
        outcomes={Outcome.NOT_TRIED: action.targets.count()},
    )
    return bool(is_first)


def end_all(why: str) -> None:
    """For a restored back-up, whose previews and actions may since have been carried out."""
    now, unended = timezone.now(), Action.objects.filter(ended_at=None)
    unended.filter(confirmed_at=None).delete()
    in_doubt = list(unended)
    unended.update(ended_at=now, error=why)
    for action in in_doubt:
        action.targets.filter(outcome=Outcome.NOT_TRIED).update(outcome=Outcome.UNKNOWN)
        action.count_outcomes()
