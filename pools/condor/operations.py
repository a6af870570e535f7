"""The work that a `child.Reader` can be asked to do. Arguments and results are plain values."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import classad2

from pools.condor.ads import INDEX_ATTRIBUTES, MAX_TEXT, Ad, safe_ads
from pools.condor.batches import in_batches
from pools.condor.listing import Listing, Settled
from pools.condor.plan import Index, JobKey, Reading, Survey
from pools.condor.sources import CondorError, Location, Source, live_schedd
from pools.condor.surveying import Surveyor

BATCH = 2_500
HISTORY_BATCH = 1_000  # a job that has run has several times as many values

ClassAds = Iterable[classad2.ClassAd]
JobBatch = dict[JobKey, Reading]


def configured_collector(source: Source) -> str:
    """The collector in this host's HTCondor configuration, if there is one."""
    from pools.condor.live import configured_collector

    return configured_collector()


def schedds(source: Source) -> list[Location]:
    return source.schedds()


def slots(source: Source, survey: Survey) -> Iterator[list[Reading]]:
    surveyor = Surveyor(survey)
    for ads in in_batches(safe_ads(source.slots(surveyor.projection())), BATCH):
        yield surveyor.read(ads)


def collector_uptime(source: Source) -> int | None:
    return source.collector_uptime()


def queue_length(source: Source, schedd: Location) -> int:
    return source.schedd(schedd).queue_length()


def listing(source: Source, schedd: Location, settled: Settled) -> Listing:
    return source.schedd(schedd).listing(settled)


def unmaterialized_jobs(source: Source, schedd: Location) -> int:
    waiting = 0
    for ad in map(Ad, source.schedd(schedd).factories()):
        total, made = ad.value("totalsubmitprocs"), ad.value("jobmaterializenextprocid")
        if type(total) is int and type(made) is int and 0 <= made < total < 2**31:
            waiting += total - made
    return waiting


def history_index(source: Source, schedd: Location, until: JobKey | None) -> Index:
    return source.schedd(schedd).history_index(until)


def limits(source: Source, schedd: Location) -> dict[str, int]:
    return source.schedd(schedd).limits()


def queued_jobs(
    source: Source,
    schedd: Location,
    parts: Sequence[Index],
    survey: Survey,
    also: Sequence[str] | None,
) -> Iterator[JobBatch]:
    """Read the survey's attributes and `also`; or whole ads, if `also` is None."""
    surveyor = Surveyor(survey)
    for jobs in filter(None, parts):

        def fetch(some: Sequence[JobKey], projection: list[str], jobs: Index = jobs) -> ClassAds:
            return source.schedd(schedd).queued({key: jobs[key] for key in some}, projection)

        classads = _salvaging(fetch, sorted(jobs), _projections(surveyor, also))
        yield from _only(jobs, _read_jobs(classads, schedd, surveyor))


def half_of_the_queue(
    source: Source, schedd: Location, half: int, survey: Survey, also: Sequence[str]
) -> Iterator[JobBatch]:
    """Of a live schedd. `half` is 0 or 1."""
    surveyor = Surveyor(survey)
    projection = _projections(surveyor, also)[0]
    classads = live_schedd(source, schedd).half_of_the_queue(half, projection)
    return map(dict, _read_jobs(classads, schedd, surveyor))


def finished_jobs(
    source: Source,
    schedd: Location,
    keys: Sequence[JobKey],
    until: JobKey | None,
    survey: Survey,
    also: Sequence[str] | None,
) -> Iterator[JobBatch]:
    surveyor = Surveyor(survey)

    def fetch(some: Sequence[JobKey], projection: list[str]) -> ClassAds:
        return source.schedd(schedd).finished(some, until, projection)

    classads = _salvaging(fetch, sorted(keys), _projections(surveyor, also))
    return _only(keys, _read_jobs(classads, schedd, surveyor, HISTORY_BATCH))


def count_answers(source: Source, schedd: Location, survey: Survey, finished: bool) -> Counter[str]:
    """Put a survey to the whole queue, and perhaps the history, without storing anything."""
    jobs = source.schedd(schedd)
    batches = queued_jobs(source, schedd, [jobs.listing(Settled()).named], survey, ())
    if finished and (history := list(jobs.history_index(None))):
        batches = chain(batches, finished_jobs(source, schedd, history, None, survey, ()))
    return Counter(reading.answers for batch in batches for reading in batch.values())


def whole_ad(source: Source, schedd: Location, key: JobKey) -> dict[str, str]:
    jobs = source.schedd(schedd)
    # Both are lazy, so the history is scanned only for a job that is not in the queue.
    for ad in map(Ad, chain(jobs.queued({key: 0}, []), jobs.finished([key], None, []))):
        if ad.job_key(schedd.name) == key:
            return {name: text[:MAX_TEXT] for name, text in ad.source_text().items()}
    raise CondorError("The schedd no longer has this job, in its queue or in reach of its history.")


def _projections(surveyor: Surveyor, also: Sequence[str] | None) -> list[list[str]]:
    """What to ask for, and what to settle for."""
    named = surveyor.projection([*INDEX_ATTRIBUTES, *(also or ())])
    return [*([[]] if also is None else []), named, INDEX_ATTRIBUTES]


def _salvaging(
    fetch: Callable[[Sequence[JobKey], list[str]], ClassAds],
    keys: Sequence[JobKey],
    projections: list[list[str]],
) -> Iterator[classad2.ClassAd]:
    """One value that cannot be sent, such as a list nested 600 deep, fails a whole query.

    So halve the query until that job is alone, and ask it for less.
    """
    try:
        yield from fetch(keys, projections[0])
    except CondorError:
        if len(projections) == 1:
            raise
        if len(keys) == 1:
            yield from _salvaging(fetch, keys, projections[1:])
            return
        list(fetch(keys[:1], projections[-1]))  # raises if the schedd itself is at fault
        yield from _salvaging(fetch, keys[: len(keys) // 2], projections)
        yield from _salvaging(fetch, keys[len(keys) // 2 :], projections)


def _read_jobs(
    classads: ClassAds, schedd: Location, surveyor: Surveyor, size: int = BATCH
) -> Iterator[list[tuple[JobKey, Reading]]]:
    for ads in in_batches(safe_ads(classads), size):
        keys = [ad.job_key(schedd.name) for ad in ads]
        yield [(key, job) for key, job in zip(keys, surveyor.read(ads), strict=True) if key]


def _only(
    keys: Iterable[JobKey], batches: Iterable[list[tuple[JobKey, Reading]]]
) -> Iterator[JobBatch]:
    """The first reading of each of these jobs."""
    wanted = set(keys)
    for batch in batches:
        found = {}
        for key, reading in batch:
            if key in wanted:
                wanted.remove(key)
                found[key] = reading
        yield found
