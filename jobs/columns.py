"""The columns that come from a job's ad, each declared once.

A declaration gives the label, the model field, the parser and the attributes that it reads. What a
schedd is asked for, the stored row, the API, the CSV and the labels on pages all follow from it.
To add a column, declare it here, run `makemigrations`, and give it a line in docs/jobs.md.
"""

from functools import lru_cache
from operator import attrgetter
from typing import Any

from django.db import models
from django.db.models import (
    BigIntegerField,
    BooleanField,
    CharField,
    DateTimeField,
    FloatField,
    IntegerField,
    JSONField,
    TextField,
)

from jobs.ads import dags, derived, holds, parsers, progress
from jobs.ads.formulas import Formula, Labels, Sheet, column, columns_of
from jobs.ads.parsers import first
from jobs.status import Status
from pools.bulk import Row
from pools.condor import Values
from pools.values import LABEL_LENGTH, host, label, moment, text, whole

__all__ = ["COLUMNS", "PREFIXES", "Labels", "job_attributes", "job_row", "name_list_field"]

PREFIXES = (progress.PREFIX,)


def _name() -> "CharField[str | None, str | None]":
    return CharField(max_length=LABEL_LENGTH, null=True)


def name_list_field() -> "models.ForeignKey[Any, Any]":
    """A row holds a tuple of names for it, until `name_lists.store` puts the list's id there."""
    return models.ForeignKey(
        "jobs.NameList",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )


# Not stored, but used by several columns. `read_time` and `reported` are given by `job_row`.
WORKINGS = {
    "now": Formula(parsers.now, "ServerTime", uses="read_time"),
    "started": Formula(parsers.started, "JobCurrentStartDate EnteredCurrentStatus", uses="status"),
    "has_run": Formula(parsers.has_run, "RemoteWallClockTime", uses="status started slot"),
    "hosts": Formula(parsers.hosts, "MinHosts", uses="universe"),
    "account": Formula(parsers.account, "AcctGroup AcctGroupUser", uses="accounting_group labels"),
    "hold_is_current": Formula(parsers.hold_is_current, "HoldReason", uses="status"),
    "payload_exit_code": Formula(
        parsers.payload_exit_code,
        "CMS_Type CMS_JobType JobExitCode Chirp_CRAB3_Job_ExitCode Chirp_WMCore_cmsRun_ExitCode",
    ),
    "totals": Formula(progress.totals, uses="chirp status started run_seconds now"),
}


# fmt: off
class CountedColumns(models.Model):
    """Those that jobs are counted by. Each makes the rollups longer, so it should vary little."""

    status = column("Status", CharField(max_length=16, choices=Status),
        parsers.status, "JobStatus LastSuspensionTime", uses="last_status")
    succeeded = column("Succeeded", BooleanField(null=True),
        parsers.succeeded, "JobSuccessExitCode ExitBySignal",
        uses="exit_code payload_exit_code status")
    nice = column("Nice user", BooleanField(default=False),
        parsers.nice, "AcctGroup NiceUser")
    owner = column("Owner", _name(),
        parsers.owner, "Owner User")
    group = column("Accounting group", _name(),
        attrgetter("group"), uses="account", shown="page")
    workflow = column("Workflow", _name(),
        first(label), attrgetter("workflow"))
    site = column("Site", _name(),
        first(label), attrgetter("site"))
    subsite = column("Subsite", _name(),
        first(label), "MachineAttrCMSSubSiteName0 MachineAttrGLIDEIN_CMSSubsiteName0"
        " MATCH_GLIDEIN_CMSSubsiteName", shown="page")
    input_location = column("Input", CharField(max_length=16, null=True),
        derived.input_location, "DESIRED_CMSDataset DESIRED_CMSDataLocations", uses="site",
        shown="nowhere")
    primary_dataset = column("Dataset", _name(),
        derived.primary_dataset, "CRAB_PrimaryDataset DESIRED_CMSDataset", shown="nowhere")
    progress_state = column("Progress", CharField(max_length=8, default="none"),
        attrgetter("state"), uses="totals", shown="nowhere")
    exit_code = column("Exit code", IntegerField(null=True),
        parsers.exit_code, "ExitCode ExitBySignal", uses="payload_exit_code status last_status")
    exit_signal = column("Killed by signal", IntegerField(null=True),
        parsers.exit_signal, "ExitSignal ExitBySignal", uses="status")
    hold_code = column("Hold code", IntegerField(null=True),
        parsers.hold_number, "HoldReasonCode LastHoldReasonCode", uses="hold_is_current")
    hold_pattern = column("Hold message (masked)", _name(),  # if held, or removed while held
        parsers.hold_pattern, uses="hold_reason hold_is_current status last_status",
        shown="nowhere")

    class Meta:
        abstract = True


class DetailColumns(models.Model):
    last_status = column("Previous status", CharField(max_length=16, choices=Status, null=True),
        parsers.status_word, "LastJobStatus")
    universe = column("Universe", IntegerField(null=True),
        whole, "JobUniverse")
    slot = column("Slot", _name(),
        first(text), "RemoteHost LastRemoteHost")
    node = column("Node", _name(),
        host, uses="slot")
    worker_tag = column("Worker's tag", CharField(max_length=64, null=True),
        parsers.tag, "PortalWorker", shown="nowhere")
    accounting_user = column("Accounting user", _name(),
        attrgetter("user"), uses="account", shown="page")
    accounting_group = column("Charged to", _name(),
        label, "AccountingGroup")
    command = column("Command", _name(),
        text, "Cmd", shown="page")
    dag_cluster = column("DAG", IntegerField(null=True),
        whole, "DAGManJobId", shown="page")
    dag_node = column("DAG node", _name(),
        text, "DAGNodeName", shown="page")
    dag = column("Its DAG's figures", JSONField(null=True),  # only a DAGMan job has them
        dags.report, dags.ATTRIBUTES, uses="universe command", shown="nowhere")
    dag_log = column("Its DAG's log", _name(),
        dags.log_file, "UserLog", uses="dag", shown="nowhere")
    cluster_jobs = column("Jobs in its cluster", IntegerField(null=True),
        whole, "TotalSubmitProcs", shown="nowhere")
    routed_to = column("Routed to", CharField(max_length=21, null=True),
        parsers.job_id, "RoutedToJobId", shown="page")
    routed_from = column("Routed from", CharField(max_length=21, null=True),
        parsers.job_id, "RoutedFromJobId", shown="page")
    grid_id = column("Grid job id", _name(),
        text, "GridJobId", shown="page")
    grid_down_since = column("Its grid resource is down since", DateTimeField(null=True),
        parsers.time, "GridResourceUnavailableTime", shown="page")
    desired_sites = column("Desired sites", name_list_field(),
        parsers.desired_sites, attrgetter("desired_sites"), shown="page")

    submitted_at = column("Submitted", DateTimeField(null=True),
        parsers.time, "QDate")
    first_started_at = column("First started", DateTimeField(null=True),
        parsers.time, "JobStartDate")
    started_at = column("Started", DateTimeField(null=True),
        moment, uses="started")
    status_since = column("In its status since", DateTimeField(null=True),
        parsers.time, "EnteredCurrentStatus")
    ended_at = column("Ended", DateTimeField(null=True),
        parsers.ended_at, "CompletionDate EnteredCurrentStatus", uses="status")
    queue_seconds = column("Queued for", IntegerField(null=True),
        parsers.queue_seconds, "QDate", uses="started", unit="seconds", shown="page")
    starts = column("Starts", IntegerField(null=True),
        whole, "NumJobStarts")
    shadow_starts = column("Attempts to start", IntegerField(null=True),
        whole, "NumShadowStarts")

    requested_cores = column("Cores requested on each host", IntegerField(null=True),
        first(parsers.count), "RequestCpus CpusProvisioned MachineAttrCpus0 OriginalCpus")
    cores = column("Cores", IntegerField(null=True),
        parsers.cores, "CpusProvisioned", uses="requested_cores hosts status")
    gpus = column("GPUs", IntegerField(null=True),
        parsers.gpus, "RequestGPUs", uses="hosts")
    gpus_assigned = column("GPUs assigned", IntegerField(null=True),
        parsers.gpus_assigned, "GPUsProvisioned AssignedGPUs", uses="hosts status")
    gpus_used = column("GPUs used", FloatField(null=True),
        parsers.gpus_used, "GPUsAverageUsage", uses="has_run")
    memory_mb = column("Memory", IntegerField(null=True),
        parsers.memory_mb, "RequestMemory MemoryUsage MemoryProvisioned", uses="status", unit="MB")
    memory_used_mb = column("Memory used", IntegerField(null=True),
        parsers.memory_used_mb, "ResidentSetSize_RAW MemoryUsage", uses="has_run", unit="MB")
    disk_kb = column("Disk", BigIntegerField(null=True),
        parsers.disk_kb, "RequestDisk DiskUsage DiskProvisioned", uses="status", unit="KB")
    disk_used_kb = column("Disk used", BigIntegerField(null=True),
        parsers.disk_used_kb, "DiskUsage_RAW DiskUsage", uses="has_run", unit="KB")
    wall_limit_seconds = column("Wall time", IntegerField(null=True),
        parsers.wall_limit_seconds, "MaxWallTimeMins JobTimeLimit MaxRuntime"
        " AllowedExecuteDuration AllowedJobDuration BatchRuntime", unit="seconds")

    # For ARC CE's reports.
    time_limit_seconds = column("Time limit", IntegerField(null=True),
        whole, "JobTimeLimit", unit="seconds", shown="nowhere")
    cpu_limit_seconds = column("CPU limit", IntegerField(null=True),
        whole, "JobCpuLimit", unit="seconds", shown="nowhere")
    image_size_kb = column("Image size", BigIntegerField(null=True),
        parsers.kilobytes, "ImageSize", unit="KB", shown="nowhere")

    # Of the current run, or else the last.
    run_seconds = column("Run time", IntegerField(null=True),
        parsers.run_seconds, "LastRemoteWallClockTime CommittedTime RemoteWallClockTime",
        uses="status has_run started now", unit="seconds")
    suspended_seconds = column("Suspended for", IntegerField(null=True),
        parsers.suspended_seconds,
        "CumulativeSuspensionTime CommittedSuspensionTime LastSuspensionTime",
        uses="status run_seconds earlier_run_seconds now", unit="seconds", shown="page")
    cpu_seconds = column("CPU time", FloatField(null=True),
        parsers.cpu_seconds, "RemoteUserCpu RemoteSysCpu", uses="universe routed_to",
        unit="seconds")
    cpu_efficiency = column("CPU efficiency", FloatField(null=True),
        parsers.cpu_efficiency, uses="cpu_seconds cores hosts run_seconds suspended_seconds status")

    earlier_run_seconds = column("Time in earlier runs", IntegerField(null=True),
        parsers.earlier_run_seconds, "RemoteWallClockTime JobStartDate",
        uses="status started run_seconds", unit="seconds", shown="nowhere")
    lost_core_seconds = column("Core time lost to earlier runs", BigIntegerField(null=True),
        parsers.lost_core_seconds, "RemoteWallClockTime CommittedTime",
        uses="earlier_run_seconds cores", unit="seconds")
    total_cpu_seconds = column("CPU time of all runs", FloatField(null=True),
        parsers.total_cpu_seconds, "CumulativeRemoteUserCpu CumulativeRemoteSysCpu",
        uses="universe routed_to has_run", unit="seconds")

    hold_subcode = column("Hold subcode", IntegerField(null=True),
        parsers.hold_number, "HoldReasonSubCode LastHoldReasonSubCode", uses="hold_is_current")
    hold_reason = column("Hold reason", TextField(null=True),
        parsers.hold_reason, "HoldReason LastHoldReason", uses="hold_is_current")
    remove_reason = column("Removal reason", TextField(null=True),
        parsers.remove_reason, "RemoveReason", uses="status")
    exceeded = column("Was held for exceeding its", CharField(max_length=8, null=True),
        holds.exceeded,
        uses="hold_code hold_subcode hold_reason memory_mb memory_used_mb disk_kb disk_used_kb")
    sized_at = column("Showed what it needs", DateTimeField(null=True),
        parsers.sized_at, uses="ended_at exceeded status_since has_run universe worker_tag",
        shown="nowhere")

    # What the payload reports, and its totals over the steps, for the rollups.
    chirp = column("Progress reports", JSONField(null=True),
        progress.read_chirp, uses="reported started status earlier_run_seconds", shown="nowhere")
    events = column("Events", BigIntegerField(null=True),
        attrgetter("events"), uses="totals")
    event_rate = column("Events a second", FloatField(null=True),
        attrgetter("event_rate"), uses="totals", shown="nowhere")
    loop_seconds = column("In the event loop", BigIntegerField(null=True),
        attrgetter("loop_seconds"), uses="totals", unit="seconds", shown="nowhere")
    outside_loop_seconds = column("Outside the event loop", BigIntegerField(null=True),
        attrgetter("outside_loop_seconds"), uses="totals", unit="seconds", shown="nowhere")
    read_seconds = column("Time spent reading", FloatField(null=True),
        attrgetter("read_seconds"), uses="totals", unit="seconds", shown="nowhere")
    read_bytes = column("Read", FloatField(null=True),
        attrgetter("read_bytes"), uses="totals", unit="B")

    class Meta:
        abstract = True
# fmt: on


COLUMNS = columns_of(CountedColumns, DetailColumns)
_FORMULAS = WORKINGS | {name: declared.formula for name, declared in COLUMNS.items()}


def job_attributes(labels: Labels) -> tuple[str, ...]:
    """What to ask a schedd for, besides the attributes that begin with one of `PREFIXES`."""
    names = (name for formula in _FORMULAS.values() for name in formula.attributes_for(labels))
    return tuple(dict.fromkeys(names))


def job_row(ad: Values, labels: Labels, now: int) -> Row:
    """A value for each column. The ad's own `ServerTime` takes the place of `now`."""
    row = _sheet(labels).work_out(ad, read_time=now, reported=progress.reported(ad))
    for name in WORKINGS:
        del row[name]
    row["chirp"] = row["chirp"] and row["chirp"].copy()  # it will be given this job's own trail
    return row


@lru_cache(maxsize=64)
def _sheet(labels: Labels) -> Sheet:
    return Sheet(_FORMULAS, labels)
