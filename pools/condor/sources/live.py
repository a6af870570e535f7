"""A running pool. Importing this reads the host's HTCondor configuration, so only children do."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import classad2
import htcondor2

from pools.condor.ads.ad import Ad, plain_values, safe_ads, unmaterialized_jobs
from pools.condor.ads.ids import KEY_ATTRIBUTES, JobId, JobKey, Listing, stamp
from pools.condor.batches import in_batches
from pools.condor.sources import constraints
from pools.condor.sources.base import ById, CollectorStatus, CondorError, Location, NoAnswerError

# The bindings build a query's whole result before returning any of it, so these bound memory.
ADS_PER_QUERY = 15_000
WHOLE_ADS_PER_QUERY = 3_000
NARROW_ADS_PER_QUERY, FEW_ATTRIBUTES = 55_000, 6
SLOTS_PER_QUERY = 40_000
IDS_PER_QUERY = 120_000
MAX_RUNS = 120_000
# The bindings give up after 20 s by default, in the words that they use for any other failure.
PATIENCE_SECONDS = 10
DEFAULT_LIMITS = {
    "HISTORY_HELPER_MAX_HISTORY": 10_000,
    "MAX_JOBS_SUBMITTED": 2**31 - 1,
    "MAX_JOBS_PER_OWNER": 100_000,
}

_ID = ["ClusterId", "ProcId"]  # which no owner can edit
_STAMP = ["JobStatus", "EnteredCurrentStatus"]
_IS_A_FACTORY = 'unparse(JobMaterializeNextProcId) != ""'
_id_of, _listed_values = plain_values(_ID), plain_values(_ID + _STAMP)

ClassAds = list[classad2.ClassAd]
Query = Callable[[str, list[str]], ClassAds]  # by a constraint, for some attributes


def configured_collector() -> str:
    return str(htcondor2.param.get("COLLECTOR_HOST") or "")


class _Collector(NamedTuple):
    address: str
    status: CollectorStatus
    own_ads: ClassAds


class LiveSource:
    def __init__(self, collectors: str) -> None:
        self._addresses = collectors.replace(",", " ").split()

    def collector_status(self) -> CollectorStatus:
        return self._chosen.status

    def schedds(self) -> list[Location]:
        locations = []
        attributes = ["Name", "MyAddress", "CondorVersion", "MaxJobsRunning"]
        for ad in map(Ad, self._query(htcondor2.AdType.Schedd, attributes)):
            name, address, version = map(ad.value, ("name", "myaddress", "condorversion"))
            if isinstance(name, str) and isinstance(address, str):
                most = ad.value("maxjobsrunning")
                most = most if type(most) is int and 0 < most < 2**31 else None
                locations.append(Location(name[:255], address, str(version or ""), most))
        return locations

    def slots(self, attributes: list[str]) -> Iterator[classad2.ClassAd]:
        kind = htcondor2.AdType.Startd
        # By start time, so that the slots of one startd come in one answer.
        number = "(isInteger(DaemonStartTime) && DaemonStartTime > 0 ? DaemonStartTime : 0)"
        for part in constraints.parts(len(self._query(kind, ["MyType"])), SLOTS_PER_QUERY, number):
            yield from _draining(self._query(kind, attributes, part))

    def whole_slots(self, names: Collection[str]) -> ClassAds:
        named = f"member(Name, {{{', '.join(map(classad2.quote, names))}}})"
        return self._query(htcondor2.AdType.Startd, [], named)

    def some_slots(self, constraint: str, attributes: list[str]) -> ClassAds:
        return self._query(htcondor2.AdType.Startd, attributes, constraint)

    def own_slots(self, startd: Location, attributes: list[str]) -> ClassAds:
        """A startd answers the query that a collector does."""
        with explained("The startd is unreachable or refused the query"):
            daemon = htcondor2.Collector(startd.address)
            return list(daemon.query(htcondor2.AdType.Startd, "true", attributes))

    def other_ads(self, types: list[str], attributes: list[str]) -> ClassAds:
        # A collector renews the statistics in its own ad only when asked for that type alone.
        wanted = [f"MyType == {classad2.quote(each)}" for each in types if each != "Collector"]
        others = self._query(htcondor2.AdType.Any, attributes, " || ".join(wanted) or "false")
        return self._chosen.own_ads + others

    def negotiator_settings(self, names: Collection[str]) -> dict[str, float]:
        found = self._query(htcondor2.AdType.Negotiator, ["MyType", "MyAddress", "CondorVersion"])
        return _numeric_settings(found[0], dict.fromkeys(names)) if len(found) == 1 else {}

    def schedd(self, location: Location) -> "LiveSchedd":
        return LiveSchedd(location)

    @cached_property
    def _chosen(self) -> _Collector:
        """The longest up of those that answer. The library would pick one anew for each query."""
        answering, errors = [], []
        for address in self._addresses:
            try:
                answering.append(_greet(address))
            except CondorError as error:
                errors.append(error)
        if not answering:
            raise errors[0]
        return max(answering, key=lambda collector: collector.status.uptime_seconds or 0)

    def _query(self, kind: htcondor2.AdType, attributes: list[str], part: str = "") -> ClassAds:
        return _ask_collector(self._chosen.address, kind, attributes, part)


def _greet(address: str) -> _Collector:
    """Where other collectors feed it, the youngest counts. Its ad has no DaemonStartTime."""
    names = ["statslifetime", "statslastupdatetime"]
    own_ads = _ask_collector(address, htcondor2.AdType.Collector, [])
    ads = list(safe_ads(own_ads))
    ages, clocks = ([n for ad in ads if type(n := ad.value(name)) is int] for name in names)
    status = CollectorStatus(min(ages, default=None), max(clocks, default=None))
    return _Collector(address, status, own_ads)


def _ask_collector(
    address: str, kind: htcondor2.AdType, attributes: list[str], constraint: str = ""
) -> ClassAds:
    with explained(f"The collector at {address} is unreachable or refused the query"):
        return list(htcondor2.Collector(address).query(kind, constraint, attributes))


class LiveSchedd:
    """To project an ad, a schedd follows every reference in it, however long that takes.

    It sends a whole ad without looking. So a careful reader asks for whole ads, and lists only
    those values that are plain.
    """

    def __init__(self, location: Location) -> None:
        self._name, self._careful = location.name, location.careful
        self._location = classad2.ClassAd(
            {
                "MyType": "Scheduler",
                "MyAddress": location.address,
                "CondorVersion": location.version,
            }
        )
        self._schedd = htcondor2.Schedd(self._location)

    def queue_length(self) -> int:
        [summary] = self._query("false", [], options=htcondor2.QueryOpts.SummaryOnly)
        return int(summary["AllusersJobs"])

    def listing(self, expected_jobs: int | None) -> Listing:
        jobs = self.queue_length() if expected_jobs is None else expected_jobs
        stamps, factories = {}, []
        for part in constraints.parts(jobs, IDS_PER_QUERY):
            limit = -1 if expected_jobs is None else IDS_PER_QUERY * 3 // 2
            query = partial(self._query, limit=limit, options=htcondor2.QueryOpts.IncludeClusterAd)
            classads = self._listed(query, f"(ProcId >= 0 || {_IS_A_FACTORY}) && {part}")
            if len(classads) == limit:  # the queue has grown a lot
                classads.clear()
                return self.listing(None)
            for classad in _draining(classads):
                cluster, proc, status, entered = _listed_values(classad)
                if type(proc) is int and proc >= 0:
                    stamps[cluster, proc] = stamp(status, entered)
                else:
                    factories.append(cluster)
        return Listing(stamps, self._unmaterialized_jobs() if factories else {})

    def queued(self, jobs: Iterable[JobId], attributes: list[str]) -> Iterator[classad2.ClassAd]:
        _, size = self._affordable(attributes)
        for some in in_batches(sorted(jobs), size):
            yield from _draining(self._read(self._query, constraints.these_jobs(some), attributes))

    def whole_queue(
        self, jobs: int, attributes: list[str], by_id: ById
    ) -> Iterator[classad2.ClassAd]:
        asked, size = self._affordable(attributes)
        size = NARROW_ADS_PER_QUERY if 0 < len(asked) <= FEW_ATTRIBUTES else size
        for part in constraints.parts(jobs, size):
            try:
                classads = self._query(part, asked)
            except NoAnswerError:
                raise
            except CondorError:  # perhaps one value cannot be sent
                yield from by_id(sorted(map(_id_of, self._query(part, _ID))))
            else:
                yield from _draining(classads)

    def history_listing(self, until: JobKey | None) -> dict[JobKey, int]:
        query = partial(self._history, limit=IDS_PER_QUERY, until=until)
        stamps: dict[JobKey, int] = {}
        for ad in safe_ads(_draining(self._listed(query, "true", "GlobalJobId"))):
            if key := ad.job_key(self._name):
                stamps.setdefault(key, ad.stamp())
        return stamps

    def finished(
        self, stamps: Mapping[JobKey, int], until: JobKey | None, attributes: list[str]
    ) -> Iterator[classad2.ClassAd]:
        _, size = self._affordable(attributes)
        parts = list(in_batches(stamps, size))
        # Every scan starts at the newest record, and each stops after the last one that it wants.
        for part, stop in zip(parts, [*(part[0] for part in parts[1:]), until], strict=False):
            wanted = constraints.these_records({key: stamps[key] for key in part})
            query = partial(self._history, limit=1 if len(part) == 1 else 2 * size, until=stop)
            yield from _draining(self._read(query, wanted, attributes))

    def runs(self, since: int, attributes: list[str]) -> Iterator[classad2.ClassAd]:
        attributes, size = self._affordable(attributes)
        stop, unread = classad2.ExprTree(f"EpochWriteDate < {since}"), "true"
        for _ in range(MAX_RUNS // size):
            with explained("The schedd did not give its epoch history"):
                records = list(self._schedd.jobEpochHistory(unread, attributes, size, stop))
            oldest = Ad(records[-1]).value("epochwritedate") if len(records) == size else None
            yield from _draining(records)
            if type(oldest) is not int or unread == (unread := f"EpochWriteDate <= {oldest}"):
                return

    def limits(self) -> dict[str, int]:
        settings = _numeric_settings(self._location, DEFAULT_LIMITS)
        limits = {name: value for name, value in settings.items() if type(value) is int}
        scan = "HISTORY_HELPER_MAX_HISTORY"
        return limits | {scan: min(limits.get(scan, DEFAULT_LIMITS[scan]), IDS_PER_QUERY)}

    def settings(self, names: list[str]) -> dict[str, str]:
        """Empty for one that has not been set."""
        with explained("The schedd does not show its configuration"):
            settings = htcondor2.RemoteParam(self._location)
            spellings = {name.upper(): name for name in settings}
            return {name: settings[spellings[name]] if name in spellings else "" for name in names}

    def knows_user(self, user: str) -> bool:
        with explained("The schedd does not list its users"):
            return bool(self._schedd.queryUserAds(f"User == {classad2.quote(user)}", ["User"]))

    def account(self) -> str:
        with explained("The schedd is unreachable, or does not let the portal submit"):
            reply = htcondor2.ping(self._location["MyAddress"], "QMGMT_WRITE_CMD")
        name = str(reply.get("MyRemoteUserName", ""))
        if not reply.get("AuthorizationSucceeded") or name.endswith("@unmapped"):
            raise CondorError(f"The schedd does not let {name} submit. A token needs WRITE.")
        return name.rpartition("@")[0]

    def submit_description(self, commands: dict[str, str]) -> int:
        with explained("The submission was refused"):
            return int(self._schedd.submit(htcondor2.Submit(commands), count=1).cluster())

    def find(self, constraint: str) -> int | None:
        return next((int(ad["ClusterId"]) for ad in self._query(constraint, ["ClusterId"])), None)

    def remove(self, constraint: str) -> None:
        with explained("The schedd did not remove the jobs"):
            self._schedd.act(htcondor2.JobAction.Remove, constraint, "Given up by Condor Portal")

    def _affordable(self, attributes: list[str]) -> tuple[list[str], int]:
        """What to ask for, and how many ads at once."""
        if attributes and not self._careful:
            return attributes, ADS_PER_QUERY
        return [], WHOLE_ADS_PER_QUERY

    def _read(self, query: Query, constraint: str, attributes: list[str]) -> ClassAds:
        if attributes == KEY_ATTRIBUTES:  # the last resort, for an ad that cannot be sent
            return self._listed(query, constraint, "GlobalJobId")
        return query(constraint, self._affordable(attributes)[0])

    def _listed(self, query: Query, constraint: str, *more: str) -> ClassAds:
        """No ad can make this fail: if need be, a job comes with its id alone."""
        attributes = [*_STAMP, *more]
        if not self._careful:
            try:
                return query(constraint, _ID + attributes)
            except CondorError as error:  # perhaps one of these values cannot be sent
                if isinstance(error, NoAnswerError):
                    raise
        ids = query(constraint, _ID)
        plain = query(f"{constraint} && {constraints.are_plain(attributes)}", _ID + attributes)
        by_id: dict[Any, ClassAds] = {}
        for classad in reversed(plain):
            by_id.setdefault(_id_of(classad), []).append(classad)
        return [same.pop() if (same := by_id.get(_id_of(bare))) else bare for bare in ids]

    def _unmaterialized_jobs(self) -> dict[int, int]:
        factories = f"ProcId =?= undefined && {_IS_A_FACTORY}"
        options = htcondor2.QueryOpts.IncludeClusterAd
        return unmaterialized_jobs(self._query(factories, [], options=options))

    def _query(
        self,
        constraint: str,
        attributes: list[str],
        limit: int = -1,
        options: htcondor2.QueryOpts = htcondor2.QueryOpts.Default,
    ) -> ClassAds:
        with explained("The schedd is unreachable or refused the query"):
            return list(self._schedd.query(constraint, attributes, limit=limit, opts=options))

    def _history(
        self, constraint: str, attributes: list[str], limit: int, until: JobKey | None
    ) -> ClassAds:
        since = classad2.ExprTree(constraints.this_job(until)) if until else None
        with explained("The schedd did not give its history"):
            return list(self._schedd.history(constraint, attributes, limit, since))


def _numeric_settings(
    daemon: classad2.ClassAd, defaults: Mapping[str, int | None]
) -> dict[str, float]:
    """Empty unless the daemon answers for all, since one that is missing may override another."""
    found: dict[str, float] = {}
    with suppress(htcondor2.HTCondorException, classad2.ClassAdException):
        settings = htcondor2.RemoteParam(daemon)  # it lists only what has been set
        spellings = {name.upper(): name for name in settings}
        for name, default in defaults.items():
            text = settings.get(spellings.get(name, name), default)
            if text not in (None, "Not defined"):
                value = Ad(classad2.ClassAd(f"[it = {text}]")).value("it")
                if type(value) is int or type(value) is float:
                    found[name] = value
        return found
    return {}


def _draining(classads: ClassAds) -> Iterator[classad2.ClassAd]:
    """Yield in order, letting go of each ad on the way."""
    classads.reverse()
    while classads:
        yield classads.pop()


@contextmanager
def explained(what: str) -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    except (htcondor2.HTCondorException, OSError) as error:
        kind = NoAnswerError if time.monotonic() - started > PATIENCE_SECONDS else CondorError
        raise kind(f"{what}: {' '.join(str(error).split())}") from error
