"""Throttle rules: whether a queue may have more workers, and why not. No database here."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

ENDINGS = ("missed", "failed")  # the states that are counted over a window of time
WINDOW_LEVELS = ("queue", "site", "ce")
FAMILY_LEVELS = ("workers", "cores")
# What each kind of family rule counts, and what takes up its room.
COUNTED = {"submitted": ("submitted",), "running": ("running",), "both": ("submitted", "running")}
OCCUPYING = {
    "submitted": ("pending", "submitted", "idle", "held"),
    "both": ("pending", "submitted", "idle", "held", "running"),
}
_ORDER = (*ENDINGS, *COUNTED)


@dataclass(frozen=True)
class Rule:
    counts: str  # missed, failed, submitted, running or both
    level: str
    limit: int
    window_minutes: int | None = None
    stops_queue: bool = False  # for a CE rule; otherwise only that CE is skipped

    def __str__(self) -> str:
        if self.counts in ENDINGS:
            level = "CE" if self.level == "ce" else self.level
            return f"{self.limit} {self.counts} per {level} in {self.window_minutes} min"
        return f"{self.limit} {self.level} {' or '.join(COUNTED[self.counts])}"

    def subjects(self, place: "Place") -> tuple[str, ...]:
        """What it checks for this queue."""
        by_level = {"queue": (place.name,), "site": (place.site,), "ce": place.ces}
        return by_level.get(self.level, (place.family,))


@dataclass(frozen=True)
class Policy:
    logic: str = "OR"
    rules: tuple[Rule, ...] = ()

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        rules = (Rule(**rule) for rule in content["rules"])
        return cls(
            content["logic"], tuple(sorted(rules, key=lambda rule: _ORDER.index(rule.counts)))
        )


@dataclass(frozen=True)
class Place:
    """A queue, as the rules see it."""

    name: str
    site: str
    family: str
    ces: tuple[str, ...] = ()


class WorkerGroup(NamedTuple):
    """Some active workers. `cores` are theirs together, with their core factors."""

    queue: str
    state: str
    workers: int
    cores: int


class Ending(NamedTuple):
    """Some workers that were missed, or failed, at one time."""

    queue: str
    ce: str | None
    time: float
    workers: int
    state: str = "missed"


class Census:
    """The workers of all queues, added up once for every way that a rule may ask."""

    def __init__(
        self,
        places: Mapping[str, Place],
        active: Iterable[WorkerGroup],
        endings: Iterable[Ending],
        now: float,
    ) -> None:
        self.now = now
        self.by_queue = Counter[tuple[str, str]]()
        self._family = Counter[tuple[str, str, str]]()
        for group in active:
            self.add(places[group.queue], group.state, group.workers, group.cores)
        self._endings: dict[tuple[str, str, str | None], list[float]] = defaultdict(list)
        for queue, ce, time, workers, state in endings:
            times = [time] * workers
            self._endings[state, "queue", queue] += times
            self._endings[state, "site", places[queue].site] += times
            self._endings[state, "ce", ce] += times
        for times in self._endings.values():
            times.sort()

    def add(self, place: Place, state: str, workers: int, cores: int) -> None:
        self.by_queue[place.name, state] += workers
        self._family[place.family, state, "workers"] += workers
        self._family[place.family, state, "cores"] += cores

    def in_queue(self, queue: str, states: Iterable[str]) -> int:
        return sum(self.by_queue[queue, state] for state in states)

    def in_family(self, family: str, states: Iterable[str], unit: str) -> int:
        return sum(self._family[family, state, unit] for state in states)

    def ended(self, rule: Rule, subject: str) -> tuple[int, float | None]:
        """The count in the window; and, if it is too many, when enough will have left it."""
        times = self._endings.get((rule.counts, rule.level, subject), [])
        window = 60 * (rule.window_minutes or 0)
        count = len(times) - bisect_right(times, self.now - window)
        return count, times[-rule.limit - 1] + window if count > rule.limit else None


@dataclass(frozen=True)
class Check:
    rule: Rule
    subject: str
    count: int
    clears_at: float | None = None
    room: int | None = None

    @property
    def exceeded(self) -> bool:
        return self.count > self.rule.limit

    @property
    def fullness(self) -> float:
        return self.count / self.rule.limit if self.rule.limit else 1 + self.count

    @property
    def clearing_time(self) -> datetime | None:
        return datetime.fromtimestamp(self.clears_at, UTC) if self.clears_at else None

    @property
    def skips_ce(self) -> bool:
        return self.rule.level == "ce" and not self.rule.stops_queue

    def __str__(self) -> str:
        rule = self.rule
        if rule.counts == "missed":
            found = f"{self.subject} missed {self.count:,} in {rule.window_minutes} min"
        elif rule.counts == "failed":
            found = f"{self.subject} had {self.count:,} fail in {rule.window_minutes} min"
        else:
            states = " or ".join(COUNTED[rule.counts])
            found = f"{self.subject} has {self.count:,} {rule.level} {states}"
        return f"{found}, limit {rule.limit:,}"


@dataclass(frozen=True)
class Decision:
    checks: list[Check] = field(default_factory=list)
    binding: Check | None = None
    clears_at: float | None = None  # known only where time alone will do it
    skipped_ces: dict[str, Check] = field(default_factory=dict)

    @property
    def throttled(self) -> bool:
        return self.binding is not None

    @property
    def nearest(self) -> Check | None:
        return self.binding or max(self.checks, key=lambda check: check.fullness, default=None)

    @property
    def reason(self) -> str:
        if self.binding:
            return str(self.binding)
        return f"within its rules; nearest: {self.nearest}" if self.checks else "no rule applies"


def decide(
    place: Place, policy: Policy, census: Census, closed_ces: Iterable[str] = ()
) -> Decision:
    checks = [check for rule in policy.rules for check in _checks(rule, place, policy, census)]
    return judge(place, policy, checks, closed_ces)


def judge(
    place: Place, policy: Policy, checks: list[Check], closed_ces: Iterable[str] = ()
) -> Decision:
    """A rule that skips CEs stops the queue only when it leaves none.

    Of several exceeded checks the first binds: missed, failed, submitted, running, both, each
    in the order of its rules.
    """
    general = [check for check in checks if not check.skips_ce]
    by_ce = {ce: [c for c in checks if c.skips_ce and c.subject == ce] for ce in place.ces}
    combine = all if policy.logic == "AND" else any

    def stops(some: list[Check]) -> bool:
        return bool(some) and combine(check.exceeded for check in some)

    def clears(some: list[Check]) -> float | None:
        times = [check.clears_at for check in some if check.exceeded]
        known = [time for time in times if time is not None]
        return (
            min(known, default=None)
            if combine is all
            else max(known)
            if len(known) == len(times)
            else None
        )

    skipped = {
        ce: next(check for check in own if check.exceeded)
        for ce, own in by_ce.items()
        if stops(own) and (combine is any or not general or stops(general))
    }
    # The queue is stopped when every way out of it is: each CE, or just itself if it has none.
    closed = set(closed_ces)
    ways = [general + own for ce, own in by_ce.items() if ce not in closed] or [general]
    if not all(map(stops, ways)):
        return Decision(checks, skipped_ces=skipped)
    candidates = general if stops(general) else [c for c in checks if c.subject not in closed]
    binding = next(check for check in candidates if check.exceeded)
    clears_at = min((time for way in ways if (time := clears(way))), default=None)
    return Decision(checks, binding, clears_at, skipped)


def room(rule: Rule, place: Place, policy: Policy, census: Census) -> int | None:
    """The workers or cores that a cycle may still add, where this rule limits that."""
    if policy.logic != "OR" or rule.counts not in OCCUPYING:
        return None
    return max(rule.limit - census.in_family(place.family, OCCUPYING[rule.counts], rule.level), 0)


def _checks(rule: Rule, place: Place, policy: Policy, census: Census) -> list[Check]:
    if rule.counts not in ENDINGS:
        states = COUNTED[rule.counts]
        states += ("held",) if "submitted" in states else ()
        count = census.in_family(place.family, states, rule.level)
        return [Check(rule, place.family, count, room=room(rule, place, policy, census))]
    return [Check(rule, subject, *census.ended(rule, subject)) for subject in rule.subjects(place)]
