"""What came of acting on a job, judged by its ad before and after. These are pure functions."""

from collections.abc import Mapping
from typing import Any

from actions.kinds import Outcome
from actions.running.record import Result
from pools.condor import Values, stamp

NOTE = "PortalEditReason"
# Where a schedd puts the reason, and where it moves it if the job goes on to another status.
REASONS = {
    "hold": ("HoldReason", "LastHoldReason"),
    "release": ("ReleaseReason", "LastReleaseReason"),
    "remove": ("RemoveReason",),
}
NOT_ALLOWED = "The connection test says what the action token may do."

DONE = Result(Outcome.DONE)
GONE = Result(Outcome.GONE, "It had left the queue.")
MOVED = Result(Outcome.CHANGED, "Its status has changed since the preview.")
EDITED = Result(Outcome.CHANGED, "Its requests have changed since the preview.")

Edits = Mapping[str, int | str]


def stamp_of(ad: Values) -> int:
    return stamp(ad.get("jobstatus"), ad.get("enteredcurrentstatus"))


def before_acting(
    ad: Values | None, previewed: int | None, columns: Mapping[str, Any], were: Mapping[str, Any]
) -> Result | None:
    """None for a job that is still as previewed."""
    if ad is None:
        return GONE
    if stamp_of(ad) != previewed:
        return MOVED
    return EDITED if any(columns[name] != value for name, value in were.items()) else None


def after_edit(ad: Values | None, previewed: int, edits: Edits, mark: str, refusal: str) -> Result:
    if ad is None:
        return GONE
    is_set = {
        name: mark in str(ad.get(name.lower())) if name == NOTE else ad.get(name.lower()) == value
        for name, value in edits.items()
    }
    if all(is_set.values()):
        return DONE
    result = MOVED if stamp_of(ad) != previewed else refused(refusal)
    if some := [name for name in edits if is_set[name] and name != NOTE]:
        rest = ", ".join(name for name in edits if not is_set[name])
        return Result(Outcome.REFUSED, f"It has the new {', '.join(some)}, but no new {rest}.")
    return result


def is_marked(ad: Values, verb: str, mark: str) -> bool:
    return any(mark in str(ad.get(name.lower())) for name in REASONS[verb])


def after_verb(
    ads: Mapping[Any, Values | None],
    previewed: Mapping[Any, int],
    verb: str,
    mark: str,
    accepted_jobs: int,
    refusal: str,
) -> dict[Any, Result]:
    """A job that has left the queue counts as done only if the schedd's count must include it."""
    marked = {job for job, ad in ads.items() if ad and is_marked(ad, verb, mark)}
    absent = {job for job, ad in ads.items() if ad is None}
    done = marked | absent if accepted_jobs >= len(marked | absent) else marked
    unsure = accepted_jobs > len(done)

    def result(job: Any, ad: Values | None) -> Result:
        if job in done and (accepted_jobs or stamp_of(ad or {}) != previewed[job]):
            return DONE
        if ad is None:
            return Result(Outcome.GONE, "It left the queue, perhaps by this.") if unsure else GONE
        return MOVED if stamp_of(ad) != previewed[job] else refused(refusal)

    return {job: result(job, ad) for job, ad in ads.items()}


def after_release_of_edited(released: Result) -> Result:
    if released == DONE:
        return DONE
    outcome = Outcome.GONE if released.outcome == Outcome.GONE else Outcome.REFUSED
    return Result(outcome, f"It got the new values, but was not released. {released.detail}")


def refused(refusal: str) -> Result:
    return Result(Outcome.REFUSED, f"{refusal.rstrip('.') or 'The schedd refused'}. {NOT_ALLOWED}")
