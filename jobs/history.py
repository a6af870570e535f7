"""Decides what a scan of a schedd's history has added, and whether it missed anything.

A scan runs from the newest record and stops before the second newest that we hold. So it should
end on the newest that we hold; if it does not, the schedd cut it short or rotated its files.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pools.condor.plan import Index, JobKey


@dataclass(frozen=True)
class Scan:
    index: Index
    held: Sequence[JobKey]

    @staticmethod
    def stop_at(held: Sequence[JobKey]) -> JobKey | None:
        return held[1] if len(held) > 1 else None

    @property
    def new(self) -> list[JobKey]:
        return [key for key in self.index if key not in self.held]

    @property
    def until(self) -> JobKey | None:
        """The record after the last new one."""
        return self.held[0] if self.held and self.held[0] in self.index else None

    @property
    def lost_the_trail(self) -> bool:
        return bool(self.held and self.new) and self.until is None

    @property
    def newest(self) -> list[JobKey]:
        return [*self.new, *([] if self.lost_the_trail else self.held)][:2]
