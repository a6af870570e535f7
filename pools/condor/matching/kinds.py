"""Sorts idle jobs into kinds that match alike, so that one of each is tried."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil

from pools.condor.ads.ad import Ad, Shape, safe_ads
from pools.condor.ads.expressions import words
from pools.condor.ads.ids import IDLE, KEY_ATTRIBUTES, JobKey
from pools.condor.matching import concurrency, slots, trials
from pools.condor.sources.base import CondorError, Location, NoAnswerError, Source

# Of a kind against a slot. The largest kinds are tried first.
MAX_TRIALS, MIN_KINDS, MAX_KINDS = 100_000, 5, 1_000
_ATTRIBUTES = (
    *("requirements", "jobuniverse", "routedtojobid", "deferraltime", "deferralpreptime"),
    *("accountinggroup", "user", "concurrencylimits"),
    *(f"request{size}" for size in slots.SIZES),
)

JobOfSchedd = tuple[str, JobKey]


@dataclass(frozen=True)
class Needs:
    """What a job would add to the counts that the negotiator limits."""

    submitter: str = ""  # AccountingGroup, else User
    domain: str = ""  # of User
    cores: int = 1
    limits: concurrency.Requests = ()


@dataclass(frozen=True)
class JobKind:
    """Equal for jobs that wait for the same reason."""

    analysis: trials.Analysis
    universe: int | None
    routed: bool
    deferred_until: int | None  # when it begins to look for a slot
    needs: Needs = Needs()


@dataclass
class Findings:
    kinds: dict[JobKind, list[JobOfSchedd]] = field(default_factory=dict)
    untried: int = 0  # jobs of the rarest kinds, and of the schedds in `errors`
    errors: dict[str, str] = field(default_factory=dict)  # by the name of a schedd
    timed_out: set[str] = field(default_factory=set)  # those of them that gave no answer
    limits: dict[str, concurrency.ConcurrencyLimit] = field(default_factory=dict)


def analyse_jobs(
    source: Source, jobs: Mapping[Location, Sequence[JobKey]]
) -> Iterator[Location | Findings | None]:
    """The findings come last, and leave out jobs that are no longer idle.

    Before them comes each schedd as it is being asked, and None when none is. So the caller knows
    which one was holding things up if the time runs out.
    """
    findings, names = Findings(), {*_ATTRIBUTES, *slots.ATTRIBUTES}
    refusals: dict[str, int] = {}
    # A projection follows references within an ad, but not those from job to slot and back.
    while True:
        asked = frozenset(names)
        alike = yield from _read_jobs(source, jobs, asked, findings, refusals)
        yield None
        names |= _mentioned((example for example, _ in alike), asked)
        ads = source.slots(slots.projection(names)) if alike else []
        offers = slots.standalone_slots(map(Ad, ads))
        names |= _mentioned((slot.ad for slot in offers), frozenset(names))
        if names == asked:
            break
    most = min(max(MAX_TRIALS // (len(offers) or 1), MIN_KINDS), MAX_KINDS)
    analyses = trials.analyse([example for example, _ in alike[:most]], offers)
    for (example, members), analysis in zip(alike, analyses, strict=False):
        findings.kinds.setdefault(_kind(example, analysis), []).extend(members)
    findings.untried = sum(len(members) for _, members in alike[most:]) + sum(
        len(keys) for schedd, keys in jobs.items() if schedd.name in findings.errors
    )
    named = {name for kind in findings.kinds for name, _ in kind.needs.limits}
    findings.limits = concurrency.read_limits(source, named, refusals)
    yield findings


def _read_jobs(
    source: Source,
    jobs: Mapping[Location, Sequence[JobKey]],
    names: frozenset[str],
    findings: Findings,
    refusals: dict[str, int],
) -> Generator[Location, None, list[tuple[Ad, list[JobOfSchedd]]]]:
    """An example of each set of jobs that agree in `names`, largest set first."""
    alike: dict[str, tuple[Ad, list[JobOfSchedd]]] = {}
    attributes = [*KEY_ATTRIBUTES, *concurrency.REFUSAL_ATTRIBUTES, *sorted(names)]
    for schedd, keys in jobs.items():
        if schedd.name in findings.errors:
            continue
        yield schedd
        wanted, ids = set(keys), {key[:2] for key in keys}
        try:
            classads = source.schedd(schedd).queued(ids, attributes)
            for ad in safe_ads(classads):
                key = ad.job_key(schedd.name)
                if key and key in wanted and ad.value("jobstatus") == IDLE:
                    alike.setdefault(_signature(ad, names), (ad, []))[1].append((schedd.name, key))
                    concurrency.note_refusal(ad, refusals)
        except CondorError as error:
            findings.errors[schedd.name] = str(error)
            if isinstance(error, NoAnswerError):
                findings.timed_out.add(schedd.name)
    answered = [
        (example, [job for job in members if job[0] not in findings.errors])
        for example, members in alike.values()
    ]
    return sorted((each for each in answered if each[1]), key=lambda each: -len(each[1]))


def _signature(ad: Ad, names: frozenset[str]) -> str:
    texts = ad.shape.expressions
    if ad.value("routedtojobid"):  # nothing else about it matters, and each has its own id
        return "routed"
    return repr([(n, texts.get(n), n in texts or ad.value(n)) for n in _present(ad.shape, names)])


@lru_cache(maxsize=1024)
def _present(shape: Shape, names: frozenset[str]) -> list[str]:
    return sorted(shape.depends_on(names).intersection(shape.names))


def _mentioned(ads: Iterable[Ad], names: frozenset[str]) -> set[str]:
    return {
        word
        for shape in {ad.shape for ad in ads}
        for name in _present(shape, names)
        for word in words(shape.expressions.get(name, ""))
        if not word.endswith("(")
    }


def _kind(job: Ad, analysis: trials.Analysis) -> JobKind:
    universe, start, early = map(job.value, ("jobuniverse", "deferraltime", "deferralpreptime"))
    return JobKind(
        analysis,
        universe if type(universe) is int else None,
        bool(job.value("routedtojobid")),
        start - (early if type(early) is int else 0) if type(start) is int else None,
        _needs(job),
    )


def _needs(job: Ad) -> Needs:
    group, user, cores = map(job.value, ("accountinggroup", "user", "requestcpus"))
    user = user if type(user) is str else ""
    return Needs(
        group if type(group) is str and group else user,
        user.partition("@")[2],
        ceil(cores) if isinstance(cores, int | float) and 1 <= cores < 2**31 else 1,
        concurrency.requests(job.value("concurrencylimits")),
    )
