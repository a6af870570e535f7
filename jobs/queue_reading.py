"""Reads the queued jobs that a poll is due to read, and tells which have left the queue."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, zip_longest

from jobs import rotation, storing
from jobs.changes import Departed, find_changes
from pools.condor import operations
from pools.condor.child import Reader
from pools.condor.listing import HELD, IDLE, Settled, is_on_a_slot
from pools.condor.operations import JobBatch
from pools.condor.plan import Index, JobKey
from pools.condor.sources import CondorError
from pools.models import Pool
from pools.reading import open_pool

log = logging.getLogger(__name__)

LONG_QUEUE = 30_000


class QueueReading:
    def __init__(self, store: storing.Store, reader: Reader) -> None:
        self.store, self.reader = store, reader
        self.pool, self.state, self.location = store.pool, store.state, store.schedd.location
        self.is_live = self.pool.kind == Pool.Kind.LIVE

    def everything(self) -> Departed:
        if self.is_live and self.reader.call(operations.queue_length, self.location) > LONG_QUEUE:
            try:
                return self._in_two_halves()
            except CondorError as error:  # if one ad is the cause, asking by id will single it out
                log.info("%s: %s", self.store.schedd, error)
        return self.changes(since=0)

    def changes(self, since: int) -> Departed:
        """Reads the jobs that are new or changed, and those whose turn it is."""
        queue, interval = self.store.queue, self.pool.poll_interval_seconds
        turn = rotation.whose_turn(queue, self.store.now, interval)
        with ExitStack() as stack:
            ahead = None
            if self.is_live and len(turn.waiting) > rotation.ALWAYS_READ:
                # They do not depend on the listing, so a second process reads them meanwhile.
                ahead = self._ask(stack.enter_context(open_pool(self.pool)), [turn.waiting])
            changed, departed, by_counts = find_changes(self.reader, self.location, queue, since)
            self._count_unmaterialized()

            def unchanged(jobs: Iterable[JobKey]) -> list[JobKey]:
                return [key for key in jobs if key not in changed and key not in departed]

            # Asked for apart, because a schedd finds each of these faster than their union.
            running = {key: turn.running[key] for key in unchanged(turn.running)}
            waiting = {key: turn.waiting[key] for key in unchanged(turn.waiting)}
            others: Index = {}
            for key, stamp in changed.items():
                (running if is_on_a_slot(stamp) else others)[key] = stamp

            self._read_some_whole(running)
            rest = self._ask(self.reader, [running, others, {} if ahead else waiting])
            # Of a job that has changed since, the early reading is out of date.
            early = ({key: batch[key] for key in unchanged(batch)} for batch in ahead or ())
            missing = self._store(chain(early, rest), expected=waiting)
        if by_counts and missing:
            return self.changes(since=0)  # the counts hid a job's leaving
        return departed

    def these(self, jobs: Iterable[JobKey]) -> set[JobKey]:
        """Returns those that the schedd gave."""
        wanted = dict.fromkeys(jobs, 0)
        return wanted.keys() - self._store(self._ask(self.reader, [wanted]), expected=wanted)

    def _in_two_halves(self) -> Departed:
        """Without naming each job first, and so that one process works while the other waits."""
        stored = {row[:3]: row[3] for row in self.store.queue.keyed("pk").iterator()}
        with open_pool(self.pool) as first, open_pool(self.pool) as second:
            waiting = Settled(frozenset({IDLE, HELD}), int(self.store.now.timestamp()))
            named = self.reader.call(operations.listing, self.location, waiting).named
            self._read_some_whole({k: stamp for k, stamp in named.items() if is_on_a_slot(stamp)})
            request = self.store.survey, self.state.learned_attributes
            halves = [
                reader.stream(operations.half_of_the_queue, self.location, half, *request)
                for half, reader in enumerate((first, second))
            ]
            self._count_unmaterialized()
            batches = filter(None, chain.from_iterable(zip_longest(*halves)))
            return {key: stored[key] for key in self._store(batches, expected=stored)}

    def _count_unmaterialized(self) -> None:
        count = self.reader.call(operations.unmaterialized_jobs, self.location)
        self.state.unmaterialized_jobs = count

    def _read_some_whole(self, running: Index) -> None:
        """Takes them out of `running`."""
        spread = list(running)[:: len(running) // (storing.WHOLE_ADS + 1) + 1][: storing.WHOLE_ADS]
        some = {key: running.pop(key) for key in spread}
        self._store(self._ask(self.reader, [some], whole=True))

    def _ask(
        self, reader: Reader, parts: Sequence[Index], whole: bool = False
    ) -> Iterator[JobBatch]:
        also = None if whole else self.state.learned_attributes
        return reader.stream(operations.queued_jobs, self.location, parts, self.store.survey, also)

    def _store(self, batches: Iterable[JobBatch], expected: Iterable[JobKey] = ()) -> set[JobKey]:
        """Returns the expected jobs that did not come."""
        missing = set(expected)
        for batch in batches:
            self.store.queued(batch)
            missing.difference_update(batch)
        return missing
