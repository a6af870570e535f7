"""What every source of ads can do, and how to name one to a child process."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import classad2

from pools.condor.listing import Listing, Settled
from pools.condor.plan import Index, JobKey

if TYPE_CHECKING:
    from pools.condor.live import LiveSchedd


class CondorError(Exception):
    """A source could not be read. The message is written for the operator."""


@dataclass(frozen=True)
class LivePool:
    collector: str
    token: str = field(default="", repr=False)


@dataclass(frozen=True)
class DumpedPool:
    files: tuple[tuple[str, Path], ...] = ()  # names and stored contents, in order of import


@dataclass(frozen=True)
class SamplePool:
    seed: int
    jobs: int
    now: int


Origin = LivePool | DumpedPool | SamplePool


@dataclass(frozen=True)
class Location:
    """A schedd as the collector lists it."""

    name: str
    address: str = ""
    version: str = ""
    max_running: int | None = None


class JobSource(Protocol):
    """One schedd. An empty projection asks for whole ads; more than was asked for may come."""

    def queue_length(self) -> int: ...

    def listing(self, settled: Settled) -> Listing: ...

    def queued(self, jobs: Index, projection: list[str]) -> Iterable[classad2.ClassAd]:
        """The ads of those of `jobs` that are still in the queue."""

    def factories(self) -> Iterable[classad2.ClassAd]:
        """The cluster ads of late materialisation."""

    def history_index(self, until: JobKey | None) -> Index:
        """Newest first, stopping before `until`."""

    def finished(
        self, keys: Sequence[JobKey], until: JobKey | None, projection: list[str]
    ) -> Iterable[classad2.ClassAd]:
        """The history records of `keys`, all of which are newer than `until`."""

    def limits(self) -> dict[str, int]:
        """On jobs and on a scan of the history, by the name of HTCondor's setting, where known."""


class Source(Protocol):
    def schedds(self) -> list[Location]: ...

    def slots(self, projection: list[str]) -> Iterable[classad2.ClassAd]: ...

    def collector_uptime(self) -> int | None: ...

    def schedd(self, location: Location) -> JobSource: ...


def live_schedd(source: Source, location: Location) -> "LiveSchedd":
    """For the operations that only a live pool is asked for."""
    return cast("LiveSchedd", source.schedd(location))
