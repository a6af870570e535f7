"""Adds up what the daemons send for a query, in bounded memory."""

import threading
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import orjson

from pools.condor import querying

MAX_ROWS = 10_000
MAX_BYTES = 5 * 2**20


class Row(NamedTuple):
    # A job's schedd, cluster, proc and GlobalJobId; a slot's name and machine; a group's count.
    key: list[Any]
    values: list[querying.Cell]


@dataclass
class Progress:
    """How far one schedd, or the collector, has come."""

    name: str
    state: str = "waiting"  # then answered, failed or "out of time"
    total: int | None = None
    read: int = 0
    error: str | None = None
    reaches_back_to: int | None = None


class Tally:
    """Once full, it takes no new row or group. The groups that it has are counted to the end."""

    def __init__(self, daemons: list[str]) -> None:
        self.progress = {name: Progress(name) for name in daemons}
        self.names: set[str] = set()
        self._matches = self._undecided = self._bytes = 0
        self._is_full = False
        self._rows: list[Row] = []
        self._groups = Counter[bytes]()
        self._lock = threading.Lock()

    def add(self, daemon: str, found: querying.Matches, is_schedd: bool) -> None:
        with self._lock:
            progress = self.progress[daemon]
            progress.read += found.read
            if found.total is not None:
                progress.total, progress.reaches_back_to = found.total, found.reaches_back_to
            self.names |= found.names
            self._undecided += found.undecided
            self._matches += len(found.rows) + found.groups.total()
            for key, values in found.rows:
                row = Row([daemon, *key] if is_schedd else list(key), values)
                if self._admits(orjson.dumps([*row])):
                    self._rows.append(row)
            for group, count in found.groups.items():
                if group in self._groups or self._admits(group):
                    self._groups[group] += count

    def counts(self) -> dict[str, Any]:
        with self._lock:
            return {
                "daemons": list(map(asdict, self.progress.values())),
                "matches": self._matches,
                "undecided": self._undecided,
                "is_full": self._is_full,
            }

    def rows(self) -> list[Row]:
        """Jobs and slots in order, or the largest groups first."""
        groups = sorted(self._groups.items(), key=lambda group: (-group[1], group[0]))
        counted = [Row([count], orjson.loads(values)) for values, count in groups]
        return counted or sorted(self._rows, key=lambda row: row.key)

    def _admits(self, text: bytes) -> bool:
        self._bytes += len(text)
        self._is_full = self._bytes > MAX_BYTES or len(self._rows) + len(self._groups) >= MAX_ROWS
        return not self._is_full
