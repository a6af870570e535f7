"""Lets one process at a time poll a collector or a schedd, and records how the poll ended."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from pools.condor.sources import CondorError
from pools.models import Polled, Pool

log = logging.getLogger(__name__)

# A claim is renewed while its poll lasts, and so runs out this soon after its holder dies.
TERM = timedelta(seconds=45)


def poll_once(row: Polled, pool: Pool, work: Callable[[], None], wait: bool = False) -> None:
    """Do `work` unless another process is polling `row`; with `wait`, do it after that one."""
    with claim(row, wait) as claimed:
        if not claimed:
            return
        row.refresh_from_db()
        started = timezone.now()
        try:
            work()
        except CondorError as error:
            log.warning("%s: %s", row, error)
            save_fields(row, error=str(error))
        except Exception as error:
            log.exception("Polling %s failed", row)
            save_fields(row, error=f"The poll failed ({type(error).__name__}); see the log.")
        else:
            ended = timezone.now()
            save_fields(
                row,
                error="",
                polled_at=pool.dumped_at or started,
                fresh_until=None if pool.is_dump else ended + pool.stale_after,
                poll_seconds=(ended - started).total_seconds(),
            )


@contextmanager
def claim(row: Polled, wait: bool) -> Iterator[bool]:
    me = f"{_process_space()} {os.getpid()} {threading.get_ident()}"
    while not (claimed := _try_claim(row, me)) and wait and _same(row).exists():
        time.sleep(0.2)
    if not claimed:
        yield False
        return
    mine, done = _same(row).filter(claimed_by=me), threading.Event()
    threading.Thread(target=_renew, args=(mine, done), daemon=True).start()
    try:
        yield True
    finally:
        done.set()
        mine.update(claimed_by="", claimed_until=None)


def _renew(mine: QuerySet[Polled], done: threading.Event) -> None:
    while not done.wait(TERM.seconds / 3):
        with suppress(Error), closing(connection):
            mine.update(claimed_until=timezone.now() + TERM)


def save_fields(row: Polled, **fields: object) -> None:
    """Unlike `save`, this neither undoes an edit made meanwhile nor minds a deleted row."""
    _same(row).update(**fields)
    for name, value in fields.items():
        setattr(row, name, value)


def _try_claim(row: Polled, me: str) -> bool:
    now = timezone.now()
    for holder, until in _same(row).values_list("claimed_by", "claimed_until"):
        if until is None or until < now or _has_died(holder):
            unchanged = _same(row).filter(claimed_by=holder, claimed_until=until)
            return bool(unchanged.update(claimed_by=me, claimed_until=now + TERM, attempted_at=now))
    return False


def _has_died(holder: str) -> bool:
    """Only a process that we could see can be known to be gone; others' claims must run out."""
    space, pid, _ = holder.split(" ")
    if space != _process_space():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _process_space() -> str:
    return f"{socket.gethostname()[:200]}/{Path('/proc/self/ns/pid').readlink()}"


def _same(row: Polled) -> QuerySet[Polled]:
    return type(row)._default_manager.filter(pk=row.pk)
