"""Opens a stored pool for reading. This is where its kind decides the source of its ads."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from pools.condor import (
    CondorError,
    DumpedPool,
    LivePool,
    NoAnswerError,
    Origin,
    Reader,
    SamplePool,
)
from pools.models import Pool, Schedd

CAREFUL_FOR = timedelta(hours=1)
LONGEST_BACK_OFF = timedelta(minutes=15)


@contextmanager
def open_pool(pool: Pool, time_limit: int | None = None) -> Iterator[Reader]:
    with ExitStack() as stack:
        origin = _origin(pool, stack)
        yield stack.enter_context(Reader(origin, time_limit or pool.time_limit_seconds))


@contextmanager
def open_schedd(schedd: Schedd, insist: bool = False) -> Iterator[Reader]:
    """For queries to `schedd.location`. After one has timed out, all are careful for a while.

    After several in a row it is left alone, for twice as long each time, unless you insist.
    """
    if (why := why_left_alone(schedd)) and not insist:
        raise CondorError(why)
    try:
        with open_pool(schedd.pool) as reader:
            yield reader
    except NoAnswerError:
        note_time_out(schedd)
        raise
    note_answer(schedd)


def why_left_alone(schedd: Schedd) -> str:
    """Empty if it may be asked."""
    now, until = timezone.now(), schedd.backed_off_until
    if not (until and now < until <= now + LONGEST_BACK_OFF):
        return ""
    return (
        f"{schedd.timeouts} queries in a row have timed out, so the portal leaves this schedd"
        f" alone until {timezone.localtime(until):%H:%M %Z}."
    )


def note_time_out(schedd: Schedd) -> None:
    wait = back_off(schedd.timeouts + 1, schedd.pool.poll_interval_seconds)
    schedd.save_fields(timeouts=schedd.timeouts + 1, backed_off_until=timezone.now() + wait)
    be_careful(schedd)


def note_answer(schedd: Schedd) -> None:
    if schedd.timeouts:
        schedd.save_fields(timeouts=0, backed_off_until=None)


def be_careful(schedd: Schedd) -> None:
    schedd.save_fields(careful_until=timezone.now() + CAREFUL_FOR)


def back_off(timeouts: int, interval_seconds: int) -> timedelta:
    polls_to_skip = 2 ** min(timeouts - 1, 10) - 1
    return min(timedelta(seconds=polls_to_skip * interval_seconds), LONGEST_BACK_OFF)


def _origin(pool: Pool, stack: ExitStack) -> Origin:
    if pool.kind == Pool.Kind.LIVE:
        return LivePool(pool.collector, pool.token)
    if pool.kind == Pool.Kind.SAMPLE:
        return SamplePool(pool.sample_seed, pool.sample_jobs, int(pool.now.timestamp()))
    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="condor-portal-"))
    files = []
    for dump in pool.dumps.iterator(chunk_size=1):
        path = Path(directory, dump.digest)
        path.write_bytes(dump.content)
        files.append((dump.name, path))
    return DumpedPool(tuple(files))
