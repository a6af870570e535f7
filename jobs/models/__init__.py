from jobs.models.column_choice import ColumnChoice
from jobs.models.job import Evaluation, Job, JobQuerySet, NameList, hour_of
from jobs.models.poll import HistoryGap, PollState
from jobs.models.rollup import USAGE, BaseRollup, DaySum, DemandRollup, Rollup
from jobs.models.run import Run

__all__ = [
    "USAGE",
    "BaseRollup",
    "ColumnChoice",
    "DaySum",
    "DemandRollup",
    "Evaluation",
    "HistoryGap",
    "Job",
    "JobQuerySet",
    "NameList",
    "PollState",
    "Rollup",
    "Run",
    "hour_of",
]
