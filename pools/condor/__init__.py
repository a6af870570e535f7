"""The one door to HTCondor: nothing else imports its bindings, and nothing here imports Django.

A `Reader` runs the functions of `operations` and `actions` in a child process, against one of three
sources: a live pool, dump files or the sample pool. Other packages import only what is named here.
"""

from pools.condor import actions, commands, inspection, matching, operations, querying
from pools.condor.ads.checks import (
    AS_WRITTEN,
    NOT_APPLICABLE,
    VERDICTS,
    Judgement,
    pattern_compiles,
)
from pools.condor.ads.expressions import ATTRIBUTE_NAME, all_of, parses, references, runaways
from pools.condor.ads.ids import JobId, JobKey, Listing, is_on_a_slot, stamp, stamp_time
from pools.condor.ads.projection import (
    Check,
    Constraint,
    OtherAds,
    Plan,
    Projection,
    Reading,
    Rule,
    Value,
    Values,
    digest,
    is_placeholder,
)
from pools.condor.ads.redaction import is_always_secret, is_secret, mask_output
from pools.condor.batches import in_batches
from pools.condor.matching import parent_name
from pools.condor.matching.kinds import Findings
from pools.condor.process.reader import Reader
from pools.condor.sources.base import (
    ActingPool,
    CollectorStatus,
    CondorError,
    DumpedPool,
    LivePool,
    Location,
    NoAnswerError,
    Origin,
    SamplePool,
)
from pools.condor.sources.constraints import between
from pools.condor.sources.dumps.history import HistoryBatch, read_history
from pools.condor.sources.dumps.records import ParsedDump, parse_dump
from pools.condor.sources.dumps.source import Replacement, replacements
from pools.condor.sources.sample.seats import WorkflowSeats, seats_by_workflow
from pools.condor.sources.sample.source import history_seconds, past_daemons
from pools.condor.sources.sample.timetable import SITES, chance

__all__ = [
    "AS_WRITTEN",
    "ATTRIBUTE_NAME",
    "NOT_APPLICABLE",
    "SITES",
    "VERDICTS",
    "ActingPool",
    "Check",
    "CollectorStatus",
    "CondorError",
    "Constraint",
    "DumpedPool",
    "Findings",
    "HistoryBatch",
    "JobId",
    "JobKey",
    "Judgement",
    "Listing",
    "LivePool",
    "Location",
    "NoAnswerError",
    "Origin",
    "OtherAds",
    "ParsedDump",
    "Plan",
    "Projection",
    "Reader",
    "Reading",
    "Replacement",
    "Rule",
    "SamplePool",
    "Value",
    "Values",
    "WorkflowSeats",
    "actions",
    "all_of",
    "between",
    "chance",
    "commands",
    "digest",
    "history_seconds",
    "in_batches",
    "inspection",
    "is_always_secret",
    "is_on_a_slot",
    "is_placeholder",
    "is_secret",
    "mask_output",
    "matching",
    "operations",
    "parent_name",
    "parse_dump",
    "parses",
    "past_daemons",
    "pattern_compiles",
    "querying",
    "read_history",
    "references",
    "replacements",
    "runaways",
    "seats_by_workflow",
    "stamp",
    "stamp_time",
]
