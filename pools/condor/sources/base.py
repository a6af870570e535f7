"""What every source of ads can do, and how to name one to a child process."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

import classad2

from pools.condor.ads.ids import JobId, JobKey, Listing

if TYPE_CHECKING:
    from pools.condor.sources.live import LiveSchedd


class CondorError(Exception):
    """A source could not be read. The message is written for the operator."""


class NoAnswerError(CondorError):
    """A query timed out. The daemon may still be working on it, so it must not be repeated."""


@dataclass(frozen=True)
class LivePool:
    collector: str
    token: str = field(default="", repr=False)


@dataclass(frozen=True)
class ActingPool:
    """A live pool, for `commands`. The child can show this token, and no other identity."""

    token: str = field(repr=False)


@dataclass(frozen=True)
class DumpedPool:
    files: tuple[tuple[str, Path], ...] = ()  # names and stored contents, in order of import


@dataclass(frozen=True)
class SamplePool:
    seed: int
    jobs: int
    now: int


Origin = LivePool | ActingPool | DumpedPool | SamplePool


@dataclass(frozen=True)
class Location:
    """A schedd or a startd as the collector lists it."""

    name: str
    address: str = ""
    version: str = ""
    max_running: int | None = None
    # Ask it for nothing that makes it follow the references in a job's expressions.
    careful: bool = False


class CollectorStatus(NamedTuple):
    uptime_seconds: int | None = None
    clock: int | None = None  # its own Unix time


ById = Callable[[list[JobId]], Iterable[classad2.ClassAd]]


class JobSource(Protocol):
    """One schedd. An empty list of attributes asks for whole ads. More may come than was asked."""

    def queue_length(self) -> int: ...

    def listing(self, expected_jobs: int | None) -> Listing: ...

    def queued(self, jobs: Iterable[JobId], attributes: list[str]) -> Iterable[classad2.ClassAd]:
        """The ads of those of `jobs` that are still in the queue."""

    def whole_queue(
        self, jobs: int, attributes: list[str], by_id: ById
    ) -> Iterable[classad2.ClassAd]:
        """Its ads, about `jobs` of them. Those that it has no quicker way to come from `by_id`."""
        return by_id(sorted(self.listing(None).stamps))

    def history_listing(self, until: JobKey | None) -> dict[JobKey, int]:
        """The stamps of its records, newest first, stopping before `until`."""

    def finished(
        self, stamps: Mapping[JobKey, int], until: JobKey | None, attributes: list[str]
    ) -> Iterable[classad2.ClassAd]:
        """The records of a stretch of the history listing, which `until` comes after."""

    def runs(self, since: int, attributes: list[str]) -> Iterable[classad2.ClassAd]:
        """The epoch records that were written at or after a Unix time."""

    def limits(self) -> dict[str, int]:
        """On jobs and on a scan of the history, by the name of HTCondor's setting, where known."""


class Source(Protocol):
    def schedds(self) -> list[Location]: ...

    def slots(self, attributes: list[str]) -> Iterable[classad2.ClassAd]: ...

    def whole_slots(self, names: Collection[str]) -> Iterable[classad2.ClassAd]:
        """The whole ads of a few slots."""

    def other_ads(self, types: list[str], attributes: list[str]) -> Iterable[classad2.ClassAd]:
        """The collector's ads whose MyType is one of `types`. More may come than was asked."""

    def negotiator_settings(self, names: Collection[str]) -> dict[str, float]:
        """Those of these upper-case names that it sets to numbers. Empty if it does not tell."""

    def collector_status(self) -> CollectorStatus: ...

    def schedd(self, location: Location) -> JobSource: ...


def live_schedd(source: Source, location: Location) -> "LiveSchedd":
    """For the operations that only a live pool is asked for."""
    return cast("LiveSchedd", source.schedd(location))
