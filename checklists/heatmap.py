from collections import defaultdict
from dataclasses import dataclass

from checklists.coverage import Coverage
from checklists.models import Entry

MAX_COLUMNS = 30


@dataclass(frozen=True)
class HeatMap:
    groups: list[str | None]
    lines: list[tuple[Entry, list[tuple[Coverage, str]]]]
    left_out: int


def heat_map(cells: list[Coverage], order: list[Entry]) -> HeatMap:
    """Where there are too many groups, those with the most failing jobs."""
    by_group = defaultdict(list)
    for cell in cells:
        by_group[cell.group].append(cell)

    def interest(group: str | None) -> tuple[int, int]:
        own = by_group[group]
        return sum(c.failing for c in own if c.entry.implemented), sum(c.applicable for c in own)

    kept = set(sorted(by_group, key=interest, reverse=True)[:MAX_COLUMNS])
    groups = [group for group in by_group if group in kept]
    found = {
        (cell.entry.pk, cell.group): (cell, _colour(cell)) for cell in cells if cell.group in kept
    }
    lines = [(entry, [found[entry.pk, group] for group in groups]) for entry in order]
    return HeatMap(groups, lines, len(by_group) - len(groups))


def _colour(cell: Coverage) -> str:
    if cell.fraction is None:
        return ""
    if cell.standing == "missing":
        return "warn" if cell.fraction else "bad"
    return {"complete": "good", "appearing": "idle"}.get(cell.standing, "track")
