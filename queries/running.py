"""Admits a query, and puts it to every schedd at once, or to the collector."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from jobs.models import Job
from pools.condor import CondorError, Reader, querying
from pools.models import Pool, Schedd
from pools.polling.collector import LEFT_THE_COLLECTOR
from pools.polling.readers import open_pool, open_schedd
from queries import names
from queries.models import Over, Result
from queries.tally import Tally
from web.background import in_threads

log = logging.getLogger(__name__)

MAX_KEPT, MAX_KEPT_PER_USER = 100, 20
PROGRESS_SECONDS = 1
COLLECTOR = "The collector"


class BusyError(Exception):
    """As many queries are running as may."""


def max_running() -> int:
    """Half of the workers are left to polls."""
    threads: int = settings.PORTAL_THREADS
    return max(threads // 2, 2)


def admit(pool: Pool, terms: dict[str, Any], user_id: int | None) -> Result:
    """A result for `run` to fill; or that of the same query, if it is running now."""
    for running in Result.objects.exclude(lane=None).defer("rows"):
        if running.state != "waiting":
            running.stored.update(lane=None)
        elif (running.pool_id, running.terms) == (pool.pk, terms):
            return running
    # Well short of a poll's limit, which ends the child and is held against the schedd.
    limit = max(pool.time_limit_seconds // 2, 1)
    for lane in range(max_running()):
        with suppress(IntegrityError), transaction.atomic():
            result = Result.objects.create(
                pool=pool, asked_by_id=user_id, lane=lane, time_limit_seconds=limit, **terms
            )
            _make_room(user_id)
            return result
    raise BusyError(
        f"{max_running()} queries are running, which is the most at one time. "
        "Run yours again when one of them has ended."
    )


def run(result_id: str) -> None:
    unstarted = Result.objects.filter(pk=result_id, started_at=None).exclude(lane=None)
    for result in unstarted.select_related("pool"):
        if unstarted.update(started_at=timezone.now()):
            try:
                _Run(result).to_the_end()
            except BaseException:  # such as Ctrl-C, after which it must not go on holding its lane
                result.stored.filter(ended_at=None).update(lane=None)
                raise


def _make_room(user_id: int | None) -> None:
    ended = Result.objects.filter(lane=None).order_by("-asked_at").values_list("pk", flat=True)
    for surplus in ended.filter(asked_by=user_id)[MAX_KEPT_PER_USER - 1 :], ended[MAX_KEPT - 1 :]:
        Result.objects.filter(pk__in=list(surplus)).only("pk").delete()


class _Run:
    def __init__(self, result: Result) -> None:
        self.result, self.pool = result, result.pool
        self.search = querying.Search(
            result.constraint or "true", tuple(result.shown), bool(result.group_by)
        )
        self.deadline = result.deadline.timestamp()
        self.learns_names = names.are_due(self.pool, result.over)
        self.schedds = [] if result.over == Over.SLOTS else list(self.pool.schedds.all())
        daemons = [COLLECTOR] if result.over == Over.SLOTS else [s.name for s in self.schedds]
        self.tally = Tally(daemons)
        self.reported_at = 0.0

    def to_the_end(self) -> None:
        self._report()
        if self.result.over == Over.SLOTS:
            self._attempt(COLLECTOR, self._ask_collector)
        in_threads(lambda each: self._attempt(each.name, lambda: self._ask(each)), self.schedds)
        self.result.stored.update(
            **self.tally.counts(),
            rows=self.tally.rows(),
            absent=self._absent(),
            ended_at=timezone.now(),
            lane=None,
        )
        if self.learns_names and self.tally.names:
            names.remember(self.pool, self.result.over, self.tally.names)

    def _attempt(self, daemon: str, ask: Callable[[], None]) -> None:
        progress = self.tally.progress[daemon]
        try:
            if time.time() > self.deadline:
                raise querying.OutOfTimeError
            ask()
            progress.state = "answered"
        except querying.OutOfTimeError:
            progress.state = "out of time"
        except CondorError as error:
            progress.state, progress.error = "failed", str(error)
        except Exception as error:
            log.exception("A query of %s failed", daemon)
            progress.state = "failed"
            progress.error = f"The query failed ({type(error).__name__}); see the log."
        self._report()

    def _ask(self, schedd: Schedd) -> None:
        if not schedd.listed:
            raise CondorError(LEFT_THE_COLLECTOR)
        ask = self._ask_history if self.result.over == Over.HISTORY else self._ask_queue
        with open_schedd(schedd) as reader:
            self._add(schedd.name, ask(reader, schedd))

    def _ask_queue(self, reader: Reader, schedd: Schedd) -> Iterable[querying.Matches]:
        examples = names.example_jobs(schedd) if self.learns_names else []
        return reader.stream(
            querying.search_queue, schedd.location, self.search, self.deadline, examples
        )

    def _ask_history(self, reader: Reader, schedd: Schedd) -> Iterable[querying.Matches]:
        location = schedd.location
        # Polls stop being careful once a costly job has left, but it stays in the history.
        if Job.objects.filter(schedd=schedd, is_costly=True).exists():
            location = replace(location, careful=True)
        return reader.stream(
            querying.search_history, location, self.search, self.deadline, self.learns_names
        )

    def _ask_collector(self) -> None:
        examples = names.example_slots(self.pool) if self.learns_names else []
        with open_pool(self.pool) as reader:
            found = reader.stream(querying.search_slots, self.search, self.deadline, examples)
            self._add(COLLECTOR, found)

    def _add(self, daemon: str, batches: Iterable[querying.Matches]) -> None:
        for found in batches:
            self.tally.add(daemon, found, is_schedd=self.result.over != Over.SLOTS)
            if time.monotonic() > self.reported_at + PROGRESS_SECONDS:
                self._report()

    def _report(self) -> None:
        self.reported_at = time.monotonic()
        self.result.stored.update(**self.tally.counts())

    def _absent(self) -> list[str]:
        seen = {name.lower() for name in self.tally.names}
        named = [*querying.attributes_in(self.search.constraint, nested=False), *self.result.shown]
        return list({n.lower(): n for n in named if seen and n.lower() not in seen}.values())
