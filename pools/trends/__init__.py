"""Figures over time. Old readings are merged, and keep their mean, their extremes and their gaps.

A plain series, such as a pool's or a queue's, has one reading at a time. A roster has one for each
of its members, such as workflows, which come and go.
"""

from pools.trends.reading import member_points, points
from pools.trends.recording import POOL_SERIES, Reading, record, record_many, roster_readings, store
from pools.trends.thinning import thin
from pools.trends.tiers import HOUR, MOST_MEMBERS, roster

__all__ = [
    "HOUR",
    "MOST_MEMBERS",
    "POOL_SERIES",
    "Reading",
    "member_points",
    "points",
    "record",
    "record_many",
    "roster",
    "roster_readings",
    "store",
    "thin",
]
