"""Queries that people type. A daemon is told which attributes to send, and never the constraint."""

from pools.condor.ads.redaction import MASK
from pools.condor.querying.evaluation import Cell, Matches, Search
from pools.condor.querying.operations import (
    OutOfTimeError,
    search_history,
    search_queue,
    search_slots,
)
from pools.condor.querying.syntax import FUNCTIONS, attributes_in, find_fault

__all__ = [
    "FUNCTIONS",
    "MASK",
    "Cell",
    "Matches",
    "OutOfTimeError",
    "Search",
    "attributes_in",
    "find_fault",
    "search_history",
    "search_queue",
    "search_slots",
]
