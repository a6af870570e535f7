"""The work of a query, for a `Reader`. Each stops after the batch in which `deadline` passes."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import classad2

from pools.condor.ads.ad import Ad, safe_ads
from pools.condor.ads.ids import KEY_ATTRIBUTES, JobId, JobKey, stamp_time
from pools.condor.batches import in_batches
from pools.condor.operations import BATCH, ClassAds, history_fetcher, salvaging
from pools.condor.querying.evaluation import Evaluator, Matches, Search, names_in
from pools.condor.sources.base import CondorError, Location, NoAnswerError, Source

WHOLE_ADS = 20  # from which the names of attributes are learnt

T = TypeVar("T", JobId, JobKey)
Fetch = Callable[[Sequence[T], list[str]], ClassAds]


class OutOfTimeError(CondorError):
    """The query has used up its time, through no fault of the daemon."""


def search_queue(
    source: Source, schedd: Location, search: Search, deadline: float, learn_names: bool
) -> Iterator[Matches]:
    queue = source.schedd(schedd)
    jobs = sorted(queue.listing(None).stamps)
    yield Matches(total=len(jobs))
    yield from _search_jobs(queue.queued, jobs, schedd, search, deadline)
    if learn_names and jobs:
        yield _names(lambda: queue.queued(jobs[:: len(jobs) // WHOLE_ADS + 1], []))


def search_history(
    source: Source, schedd: Location, search: Search, deadline: float, learn_names: bool
) -> Iterator[Matches]:
    history = source.schedd(schedd)
    stamps = history.history_listing(None)
    jobs, fetch = list(stamps), history_fetcher(history, stamps, None)
    scan_limit = history.limits().get("HISTORY_HELPER_MAX_HISTORY")
    is_cut = scan_limit and len(jobs) >= scan_limit
    yield Matches(total=len(jobs), reaches_back_to=stamp_time(stamps[jobs[-1]]) if is_cut else None)
    yield from _search_jobs(fetch, jobs, schedd, search, deadline)
    if learn_names and jobs:
        yield _names(lambda: fetch(jobs[:WHOLE_ADS], []))


def search_slots(
    source: Source, search: Search, deadline: float, examples: Sequence[str]
) -> Iterator[Matches]:
    """`examples` name the slots to learn the names of attributes from."""
    ads = safe_ads(source.slots(["Name", "Machine", *search.needs]))
    yield from _evaluate(ads, None, search, deadline)
    if examples:
        yield _names(lambda: source.whole_slots(examples))


def _search_jobs(
    fetch: Fetch[T], jobs: Sequence[T], schedd: Location, search: Search, deadline: float
) -> Iterator[Matches]:
    def fetch_or_mark(some: Sequence[T], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        _check(deadline)
        for classad in fetch(some, attributes):
            # What could not be sent is unknown, as is an attribute that refers to itself.
            for name in search.needs if attributes is KEY_ATTRIBUTES else ():
                if name not in classad:
                    classad[name] = classad2.ExprTree(name)
            yield classad

    attributes = [*search.needs, "ClusterId", "ProcId", "GlobalJobId"]
    ads = safe_ads(salvaging(fetch_or_mark, jobs, [attributes, KEY_ATTRIBUTES]))
    return _evaluate(_once_each(ads, schedd), schedd.name, search, deadline)


def _once_each(ads: Iterable[Ad], schedd: Location) -> Iterator[Ad]:
    """Stretches of a history overlap, and so do the requests that follow a failed one."""
    seen: set[JobKey] = set()
    for ad in ads:
        if (key := ad.job_key(schedd.name)) and key not in seen:
            seen.add(key)
            yield ad


def _evaluate(
    ads: Iterable[Ad], schedd: str | None, search: Search, deadline: float
) -> Iterator[Matches]:
    evaluator = Evaluator(search)
    for batch in in_batches(ads, BATCH):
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
