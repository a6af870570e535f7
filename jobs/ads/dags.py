"""What DAGMan writes about its DAG into its own job's ad."""

from jobs.status import SCHEDULER
from pools.condor import Value
from pools.values import LABEL_LENGTH, seconds, whole

Report = dict[str, int | None]

_COUNTS = {
    "total": "DAG_NodesTotal",
    "done": "DAG_NodesDone",
    "failed": "DAG_NodesFailed",
    "futile": "DAG_NodesFutile",
    "prerun": "DAG_NodesPrerun",
    "postrun": "DAG_NodesPostrun",
    "status": "DAG_Status",
}
ATTRIBUTES = " ".join([*_COUNTS.values(), "DAG_AdUpdateTime"])


def report(*values: Value) -> Report | None:
    """None unless it is a DAGMan job. One that has not reported yet has no known figure."""
    *counts, updated, universe, command = values
    if universe != SCHEDULER:
        return None
    figures = dict(zip(_COUNTS, map(whole, counts), strict=True))
    if figures["total"] is None and "condor_dagman" not in str(command):
        return None
    return figures | {"updated": seconds(updated)}


def log_file(path: Value, report: Report | None) -> str | None:
    """It is named after the DAG's file, so a rescue run has that of the run before."""
    return path[-LABEL_LENGTH:] if report and type(path) is str and path else None
