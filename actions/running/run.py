"""One action from start to end. It is started at most once, and never resumed."""

import logging
from contextlib import suppress

from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from actions.kinds import Kind, Outcome
from actions.models import Action
from actions.running import jobs, machines, record
from actions.signals import acted
from pools.condor import CondorError
from pools.models import Pool

log = logging.getLogger(__name__)


def run(action_id: int) -> None:
    now, stored = timezone.now(), Action.objects.filter(pk=action_id)
    due = stored.filter(confirmed_at__isnull=False, deadline__gte=now, ended_at=None)
    if not due.filter(started_at=None).update(started_at=now):
        return
    action, errors = stored.get(), []
    try:
        for name in sorted(action.targets.values_list("daemon", flat=True).distinct()):
            if error := _act_at(action, name):
                errors.append(f"{name}: {error}")
    except ValidationError as error:
        errors += error.messages
    except PermissionDenied:
        errors.append(f"{action.by} no longer has the permission to act.")
    except Exception as error:
        log.exception("Action %s failed", action_id)
        errors.append(f"It failed ({type(error).__name__}); see the log.")
    try:
        _show_in_lists(action)
    finally:
        stored.update(ended_at=timezone.now(), error=" ".join(errors))


def _act_at(action: Action, daemon: str) -> str:
    """One daemon's failure does not stop the others."""
    try:
        (machines.act_on_startd if action.machine else jobs.act_on_schedd)(action, daemon)
    except CondorError as error:
        record.give_up(action, daemon, str(error))
        return str(error)
    return ""


def _show_in_lists(action: Action) -> None:
    pool = Pool.objects.filter(pk=action.pool_id or 0).first()
    tried = action.targets.exclude(outcome=Outcome.NOT_TRIED)
    if pool is None or not tried.exists():
        return
    longest = 3 * pool.time_limit_seconds  # a poll that is under way, another, and our own
    if action.machine:
        record.expect_news(action, longest)
        with suppress(CondorError):  # the poll will record it
            machines.wait_for_collector(action, pool)
        acted.send(Action, pool=pool, schedd=None)
        return
    for schedd in pool.schedds.filter(name__in=tried.values("daemon")):
        record.expect_news(action, longest)
        if Kind(action.kind).edits:
            jobs.have_read_again(action, schedd)
        if not schedd.timeouts:  # a query that has timed out is not followed by another
            acted.send(Action, pool=pool, schedd=schedd)
