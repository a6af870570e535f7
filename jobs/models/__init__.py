from jobs.models.column_choice import ColumnChoice
from jobs.models.job import LABELS, Evaluation, Job, JobQuerySet, NameList, hour_of
from jobs.models.poll import HistoryGap, PollState
from jobs.models.rollup import (
    USAGE,
    BaseRollup,
    BriefRollup,
    DaySum,
    DemandRollup,
    Rollup,
    SeenName,
)
from jobs.models.run import Run

__all__ = [
    "LABELS",
    "USAGE",
    "BaseRollup",
    "BriefRollup",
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
    "SeenName",
    "hour_of",
]
