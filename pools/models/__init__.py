from pools.models.daemon import Daemon
from pools.models.dump import Dump
from pools.models.polled import Polled, stale_filter, version_number
from pools.models.pool import MAX_SAMPLE_JOBS, Pool, Schedd
from pools.models.question import Question
from pools.models.slot import Capacity, Machine, Slot
from pools.models.trend import TrendPoint

__all__ = [
    "MAX_SAMPLE_JOBS",
    "Capacity",
    "Daemon",
    "Dump",
    "Machine",
    "Polled",
    "Pool",
    "Question",
    "Schedd",
    "Slot",
    "TrendPoint",
    "stale_filter",
    "version_number",
]
