"""Drains one startd, or cancels that."""

import time

from actions.confirmation import access_for
from actions.kinds import Kind, Outcome
from actions.models import Action, Target
from actions.running import record, verdicts
from actions.running.record import Result
from pools.condor import CondorError, Reader, commands, inspection
from pools.condor.inspection import Startd
from pools.models import Pool
from pools.polling.capacity import NO_REASON
from pools.polling.readers import open_pool
from pools.values import text

COLLECTOR_LAG_SECONDS = 15


def act_on_startd(action: Action, name: str) -> None:
    access, target = access_for(action), action.targets.get(daemon=name)
    pool = access.pool
    if pool.stale:
        raise CondorError("The collector is stale, so nothing was done.")
    record.expect_news(action, pool.time_limit_seconds)
    with open_pool(pool) as reader:
        listed = reader.call(inspection.startds, action.machine).get(name)
        if listed is None:
            result = Result(Outcome.GONE, "The collector no longer lists it.")
        elif _reason(startd := reader.call(inspection.ask_startd, listed.location)) != _was(target):
            result = Result(Outcome.CHANGED, "Someone has since started or cancelled a drain.")
        else:
            record.write(action, {target: record.IN_DOUBT})
            with access.actor() as actor:
                refusal = _send(action, actor, startd._replace(location=listed.location))
            result = _result(startd, reader.call(inspection.ask_startd, listed.location), refusal)
    record.write(action, {target: result})


def wait_for_collector(action: Action, pool: Pool) -> None:
    """Until it has heard from the startds that were changed."""
    changed = set(action.targets.filter(outcome=Outcome.DONE).values_list("daemon", flat=True))
    with open_pool(pool) as reader:
        for _ in range(COLLECTOR_LAG_SECONDS):
            listed = reader.call(inspection.startds, action.machine)
            states = {listed[name].is_draining for name in changed & listed.keys()}
            if states <= {action.kind == Kind.DRAIN}:
                return
            time.sleep(1)


def _send(action: Action, actor: Reader, startd: Startd) -> str:
    if action.kind == Kind.DRAIN:
        return actor.call(commands.drain, startd.location, action.signed_reason).refusal
    return actor.call(commands.cancel_drain, startd.location, startd.request_id).refusal


def _result(before: Startd, after: Startd, refusal: str) -> Result:
    if before.is_draining != after.is_draining and not refusal:
        return verdicts.DONE
    return verdicts.refused(refusal or "The startd took the command, and did not follow it")


def _reason(startd: Startd) -> str | None:
    """As a poll stores it."""
    return text(startd.drain_reason) or NO_REASON if startd.is_draining else None


def _was(target: Target) -> object:
    return (target.before or {})["reason"]
