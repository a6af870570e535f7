"""How coarse the points of a series become with age, which bounds their number."""

from datetime import UTC, datetime, timedelta

TEN_MINUTES, HOUR, SIX_HOURS, DAY = 600, 3600, 6 * 3600, 24 * 3600

# The seconds that a point covers, and the age from which it does. Younger readings are all kept.
Tiers = dict[int, timedelta]
PLAIN: Tiers = {
    TEN_MINUTES: timedelta(hours=25),
    HOUR: timedelta(days=11),
    SIX_HOURS: timedelta(days=60),
}
ROSTER: Tiers = {
    TEN_MINUTES: timedelta(hours=2),
    HOUR: timedelta(hours=49),
    SIX_HOURS: timedelta(days=15),
    DAY: timedelta(days=60),
}
ROSTER_PREFIX = "each "
MOST_MEMBERS = 500  # of a roster, in any one step


def roster(name: str) -> str:
    """The series of the roster with this name."""
    return ROSTER_PREFIX + name


def step_at(series: str, age: timedelta) -> int:
    tiers = ROSTER if series.startswith(ROSTER_PREFIX) else PLAIN
    return max((step for step, starts in tiers.items() if age >= starts), default=0)


def start_of_step(moment: datetime, step: int) -> datetime:
    return datetime.fromtimestamp(moment.timestamp() // step * step, UTC) if step else moment
