"""What people ask a pool to do. These operations need a `Reader` that is open on an `ActingPool`.

A daemon's answer proves little: a refusal is returned as a hint, and the caller reads back what
happened. An error that is raised leaves the outcome open.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

import classad2

from pools.condor.ads.ids import JobId, stamp_status, stamp_time
from pools.condor.ads.redaction import mask
from pools.condor.sources import constraints
from pools.condor.sources.base import CondorError, Location, NoAnswerError, Source

if TYPE_CHECKING:
    from pools.condor.sources.acting import ActingSource

Stamps = Mapping[JobId, int]  # as they have just been read


class Reply(NamedTuple):
    accepted_jobs: int = 0
    refusal: str = ""


def identity(source: Source, daemon: Location, command: str) -> str:
    return _acting(source).identity(daemon, command)


def act(source: Source, schedd: Location, verb: str, jobs: Stamps, reason: str) -> Reply:
    """`verb` is hold, release or remove."""
    return _reply(lambda: _acting(source).act(schedd, verb, _unchanged(jobs), _printable(reason)))


def edit(source: Source, schedd: Location, jobs: Stamps, attribute: str, value: int | str) -> Reply:
    literal = classad2.quote(_printable(value)) if isinstance(value, str) else f"{value:d}"
    return _reply(lambda: _acting(source).edit(schedd, _unchanged(jobs), attribute, literal))


def drain(source: Source, startd: Location, reason: str) -> Reply:
    return _reply(lambda: _acting(source).drain(startd, _printable(reason)))


def cancel_drain(source: Source, startd: Location, request_id: str) -> Reply:
    return _reply(lambda: _acting(source).cancel_drain(startd, request_id))


def can_be_signed(reason: str) -> bool:
    """False if what follows the reason in an ad would be taken for a secret, and masked."""
    signature = " (a signature)"
    return mask(_printable(reason) + signature).endswith(signature)


def _unchanged(jobs: Stamps) -> str:
    """The schedd tries this in the request that acts, so nothing can come in between.

    A job that has left its status and come back, or has taken one of these ids, entered its status
    later than any of these did.
    """
    by_status = defaultdict(list)
    for job, stamp in sorted(jobs.items()):
        by_status[stamp_status(stamp)].append(job)
    named = " || ".join(
        f"JobStatus =?= {status} && {constraints.these_jobs_in_few_terms(ids)}"
        for status, ids in by_status.items()
    )
    later = stamp_time(max(jobs.values())) + 1
    return f"({named}) && (EnteredCurrentStatus >= {later}) =!= true"


def _printable(text: str) -> str:
    """A schedd puts a hold's reason between quotes without escaping it."""
    safe = text.replace('"', "'").replace("\\", "/")
    return "".join(character if character.isprintable() else " " for character in safe)


def _reply(send: Callable[[], int | None]) -> Reply:
    try:
        return Reply(send() or 0)
    except NoAnswerError:
        raise
    except CondorError as error:
        return Reply(refusal=str(error))


def _acting(source: Source) -> "ActingSource":
    return cast("ActingSource", source)
