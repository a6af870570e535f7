"""The work of a query, for a `Reader`. Each stops after the batch in which `deadline` passes."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import classad2

from pools.condor.ads.ad import plain_values, safe_ads
from pools.condor.ads.ids import KEY_ATTRIBUTES, JobId, JobKey, stamp_time
from pools.condor.batches import in_batches
from pools.condor.operations import BATCH, ClassAds, history_fetcher, salvaging
from pools.condor.querying.evaluation import Evaluator, Matches, Search, names_in
from pools.condor.sources.base import CondorError, Location, NoAnswerError, Source

WHOLE_ADS = 20  # of a history, from which the names of attributes are learnt

_IDENTITY = ["ClusterId", "ProcId", "GlobalJobId"]
_identity_of = plain_values(_IDENTITY)

T = TypeVar("T", JobId, JobKey)
Fetch = Callable[[Sequence[T], list[str]], ClassAds]


class OutOfTimeError(CondorError):
    """The query has used up its time, through no fault of the daemon."""


def search_queue(
    source: Source, schedd: Location, search: Search, deadline: float, examples: Sequence[JobId]
) -> Iterator[Matches]:
    """`examples` are the jobs to learn the names of attributes from."""
    queue = source.schedd(schedd)
    jobs = queue.queue_length()
    yield Matches(total=jobs)
    _check(deadline)
    # Without their ids, most jobs look alike, and are evaluated once. None would mean whole ads.
    attributes = (search.needs or ["MyType"]) if search.grouped else [*search.needs, *_IDENTITY]
    classads = queue.whole_queue(jobs, attributes, partial(_by_id, queue.queued, search, deadline))
    yield from _evaluate(classads, schedd.name, search, deadline)
    if examples:
        yield _names(lambda: queue.queued(examples, []))


def search_history(
    source: Source, schedd: Location, search: Search, deadline: float, learn_names: bool
) -> Iterator[Matches]:
    history = source.schedd(schedd)
    stamps = history.history_listing(None)
    jobs, fetch = list(stamps), history_fetcher(history, stamps, None)
    scan_limit = history.limits().get("HISTORY_HELPER_MAX_HISTORY")
    is_cut = scan_limit and len(jobs) >= scan_limit
    yield Matches(total=len(jobs), reaches_back_to=stamp_time(stamps[jobs[-1]]) if is_cut else None)
    yield from _evaluate(_by_id(fetch, search, deadline, jobs), schedd.name, search, deadline)
    if learn_names and jobs:
        yield _names(lambda: fetch(jobs[:WHOLE_ADS], []))


def search_slots(
    source: Source, search: Search, deadline: float, examples: Sequence[str]
) -> Iterator[Matches]:
    """`examples` name the slots to learn the names of attributes from."""
    classads = source.slots(["Name", "Machine", *search.needs])
    yield from _evaluate(classads, None, search, deadline)
    if examples:
        yield _names(lambda: source.whole_slots(examples))


def _by_id(
    fetch: Fetch[T], search: Search, deadline: float, jobs: Sequence[T]
) -> Iterator[classad2.ClassAd]:
    def fetch_or_mark(some: Sequence[T], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        _check(deadline)
        for classad in fetch(some, attributes):
            # What could not be sent is unknown, as is an attribute that refers to itself.
            for name in search.needs if attributes is KEY_ATTRIBUTES else ():
                if name not in classad:
                    classad[name] = classad2.ExprTree(name)
            yield classad

    # Stretches of a history overlap, and so do the requests that follow a failed one.
    seen = set()
    for classad in salvaging(fetch_or_mark, jobs, [[*search.needs, *_IDENTITY], KEY_ATTRIBUTES]):
        if (identity := repr(_identity_of(classad))) not in seen:
            seen.add(identity)
            yield classad


def _evaluate(
    classads: ClassAds, schedd: str | None, search: Search, deadline: float
) -> Iterator[Matches]:
    evaluator = Evaluator(search)
    for batch in in_batches(classads, BATCH):
        yield evaluator.read(batch, schedd)
        if len(batch) == BATCH:
            _check(deadline)


def _check(deadline: float) -> None:
    if time.time() > deadline:
        raise OutOfTimeError


def _names(fetch_whole_ads: Callable[[], ClassAds]) -> Matches:
    try:
        return Matches(names=names_in(safe_ads(fetch_whole_ads())))
    except NoAnswerError:
        raise
    except CondorError:  # one of them cannot be sent, which costs the query nothing
        return Matches()
