"""The work that a `Reader` can be asked to do. Arguments and results are plain values."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TypeVar

import classad2

from pools.condor.ads.ad import MAX_TEXT, Ad, safe_ads
from pools.condor.ads.ids import KEY_ATTRIBUTES, JobId, JobKey, Listing
from pools.condor.ads.projection import OtherAds, Projection, Reading
from pools.condor.ads.projector import Projector
from pools.condor.batches import in_batches
from pools.condor.sources.base import (
    CollectorStatus,
    CondorError,
    JobSource,
    Location,
    NoAnswerError,
    Source,
)

BATCH = 1_000  # ads; a poll holds a few batches for each schedd that it is reading

T = TypeVar("T")
ClassAds = Iterable[classad2.ClassAd]
JobBatch = dict[JobKey, Reading]


def configured_collector(source: Source) -> str:
    """The collector in this host's HTCondor configuration, if there is one."""
    from pools.condor.sources.live import configured_collector

    return configured_collector()


def collector_status(source: Source) -> CollectorStatus:
    return source.collector_status()


def schedds(source: Source) -> list[Location]:
    return source.schedds()


def slots(source: Source, projection: Projection) -> Iterator[list[Reading]]:
    projector = Projector(projection)
    for ads in in_batches(safe_ads(source.slots(projector.attributes())), BATCH):
        yield projector.read(ads)


def other_ads(source: Source, attributes: Mapping[str, Sequence[str]]) -> OtherAds:
    """`attributes` are by MyType, and one query serves all of them. Names come in lower case."""
    found: OtherAds = {my_type: [] for my_type in attributes}
    spellings = {my_type.lower(): my_type for my_type in attributes}
    names = {my_type: [name.lower() for name in own] for my_type, own in attributes.items()}
    asked = sorted({"mytype", *chain(*names.values())})
    for ad in safe_ads(source.other_ads(list(attributes), asked) if attributes else ()):
        if my_type := spellings.get(str(ad.value("mytype")).lower()):
            found[my_type].append({name: ad.value(name) for name in names[my_type] if name in ad})
    return found


def queue_length(source: Source, schedd: Location) -> int:
    return source.schedd(schedd).queue_length()


def listing(source: Source, schedd: Location, expected_jobs: int | None) -> Listing:
    return source.schedd(schedd).listing(expected_jobs)


def history_listing(source: Source, schedd: Location, until: JobKey | None) -> dict[JobKey, int]:
    return source.schedd(schedd).history_listing(until)


def limits(source: Source, schedd: Location) -> dict[str, int]:
    return source.schedd(schedd).limits()


def queued_jobs(
    source: Source,
    schedd: Location,
    jobs: Sequence[JobId],
    projection: Projection,
    also: Sequence[str] | None,
) -> Iterator[JobBatch]:
    """Reads the projection's attributes and `also`; or whole ads, if `also` is None."""
    projector = Projector(projection)
    classads = salvaging(source.schedd(schedd).queued, sorted(jobs), _choices(projector, also))
    return map(dict, _read_jobs(classads, schedd, projector))


def finished_jobs(
    source: Source,
    schedd: Location,
    stamps: Mapping[JobKey, int],
    until: JobKey | None,
    projection: Projection,
    also: Sequence[str] | None,
) -> Iterator[JobBatch]:
    """`stamps` are in the order of the history listing, and `until` comes after them."""
    projector, keys = Projector(projection), list(stamps)
    fetch = history_fetcher(source.schedd(schedd), stamps, until)
    # By id, since a careful listing may lack a GlobalJobId.
    wanted = Counter(key[:2] for key in keys)
    seen: set[JobKey] = set()
    classads = salvaging(fetch, keys, _choices(projector, also))
    for batch in _read_jobs(classads, schedd, projector):
        found = {}
        for key, reading in batch:
            if wanted[key[:2]] and key not in seen:
                wanted[key[:2]] -= 1
                seen.add(key)
                found[key] = reading
        yield found


def runs(
    source: Source, schedd: Location, since: int, projection: Projection
) -> Iterator[list[tuple[JobKey, Reading]]]:
    projector = Projector(projection)
    classads = source.schedd(schedd).runs(since, projector.attributes(KEY_ATTRIBUTES))
    return _read_jobs(classads, schedd, projector)


def count_evaluations(
    source: Source, schedd: Location, projection: Projection
) -> tuple[Counter[tuple[str, str]], set[str]]:
    """Counts jobs by their verdicts and results, and names the rules that were too slow.

    These are the queued jobs, and the finished ones of a snapshot.
    """
    queue = listing(source, schedd, None)
    batches = queued_jobs(source, schedd, list(queue.stamps), projection, ())
    if queue.is_snapshot:
        history = history_listing(source, schedd, None)
        batches = chain(batches, finished_jobs(source, schedd, history, None, projection, ()))
    counts, slow = Counter[tuple[str, str]](), set[str]()
    for reading in (reading for batch in batches for reading in batch.values()):
        counts[reading.verdicts, reading.results] += 1
        slow.update(reading.slow_rules)
    return counts, slow


def whole_ad(source: Source, schedd: Location, key: JobKey) -> dict[str, str]:
    jobs = source.schedd(schedd)
    # Both are lazy, so the history is scanned only for a job that is not in the queue.
    for ad in map(Ad, chain(jobs.queued([key[:2]], []), jobs.finished({key: 0}, None, []))):
        if ad.job_key(schedd.name) == key:
            return {name: text[:MAX_TEXT] for name, text in ad.source_text().items()}
    raise CondorError("The schedd no longer has this job, in its queue or in reach of its history.")


def history_fetcher(
    history: JobSource, stamps: Mapping[JobKey, int], until: JobKey | None
) -> Callable[[Sequence[JobKey], list[str]], ClassAds]:
    """Fetches any stretch of a history listing, which `until` comes after."""
    keys = list(stamps)
    following = dict(zip(keys, [*keys[1:], until], strict=False))

    def fetch(some: Sequence[JobKey], attributes: list[str]) -> ClassAds:
        return history.finished({key: stamps[key] for key in some}, following[some[-1]], attributes)

    return fetch


def _choices(projector: Projector, also: Sequence[str] | None) -> list[list[str]]:
    """The attributes to ask for, and those to settle for."""
    named = projector.attributes([*KEY_ATTRIBUTES, *(also or ())])
    return [*([[]] if also is None else []), named, KEY_ATTRIBUTES]


def salvaging(
    fetch: Callable[[Sequence[T], list[str]], ClassAds], jobs: Sequence[T], choices: list[list[str]]
) -> Iterator[classad2.ClassAd]:
    """One value that cannot be sent, such as a list nested 600 deep, fails a whole query.

    So halve the query until that job is alone, and ask it for less.
    """
    try:
        yield from fetch(jobs, choices[0]) if jobs else ()
    except CondorError as error:
        if len(choices) == 1 or isinstance(error, NoAnswerError):
            raise
        if len(jobs) == 1:
            yield from salvaging(fetch, jobs, choices[1:])
            return
        list(fetch(jobs[:1], choices[-1]))  # raises if the schedd itself is at fault
        yield from salvaging(fetch, jobs[: len(jobs) // 2], choices)
        yield from salvaging(fetch, jobs[len(jobs) // 2 :], choices)


def _read_jobs(
    classads: ClassAds, schedd: Location, projector: Projector
) -> Iterator[list[tuple[JobKey, Reading]]]:
    for ads in in_batches(safe_ads(classads), BATCH):
        keys = [ad.job_key(schedd.name) for ad in ads]
        yield [(key, job) for key, job in zip(keys, projector.read(ads), strict=True) if key]
