from collections.abc import Collection
from datetime import datetime
from typing import Any, Self

from django.db import connection, models
from django.db.models.expressions import RawSQL
from django.urls import reverse

from jobs.ads import holds
from jobs.ads.exit_codes import Meaning, meaning
from jobs.ads.progress import Progress, current_progress
from jobs.columns import CountedColumns, DetailColumns, name_list_field
from pools.condor import JobId, JobKey
from pools.models import Schedd
from pools.values import moment

LABELS = ("owner", "workflow", "site", "group")  # each name in these has a home page


def hour_of(moment: datetime) -> int:
    return int(moment.timestamp()) // 3600


class SharedValue(models.Model):
    """Stored once, however many jobs have it. See `jobs.shared_values`."""

    id = models.BigIntegerField(primary_key=True)  # a hash of the content
    used_at = models.DateTimeField()

    class Meta:
        abstract = True


class NameList(SharedValue):
    names = models.JSONField()

    def __str__(self) -> str:
        return ", ".join(self.names)


class Evaluation(SharedValue):
    """What the rules of a projection gave on an ad, by each rule's key."""

    results = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.results)


def evaluation_field() -> "models.ForeignKey[Evaluation, Evaluation]":
    return models.ForeignKey(
        Evaluation, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )


class Placement(models.Model):
    """Which part of the rollups a job is in."""

    schedd = models.ForeignKey(Schedd, models.CASCADE, db_index=False)
    queued = models.BooleanField()
    ended_hour = models.IntegerField(null=True)  # since 1970; a job can end and stay in the queue
    # A job router has copied it, and the copy, which does the work, is in this pool too.
    has_copy = models.BooleanField(default=False)

    class Meta:
        abstract = True


class JobGroup(CountedColumns):
    """What the main rollup counts jobs by."""

    constraints_met = name_list_field()  # so, every queue that it matches

    class Meta:
        abstract = True


class Evaluated(models.Model):
    """What coverage counts jobs by."""

    submitted_hour = models.IntegerField(null=True)  # only while it is queued
    verdicts = evaluation_field()  # of the checks
    results = evaluation_field()  # of the expressions, which may differ where the verdicts do not

    class Meta:
        abstract = True


GROUP = [field.attname for part in (Placement, JobGroup, Evaluated) for field in part._meta.fields]
GROUP += ["requested_cores", "gpus"]  # not `cores`, which is a sum in the main rollup
GROUP += ["desired_sites_id"]


class JobQuerySet(models.QuerySet["Job"]):
    def keyed(self, *columns: str) -> "models.QuerySet[Job, Any]":
        """Tuples of a `JobKey`'s three parts and `columns`."""
        return self.values_list("cluster", "proc", "global_id", *columns)

    def among(self, jobs: Collection[JobId | JobKey]) -> Self:
        """Those with the cluster and proc of one of a few thousand jobs."""
        if not jobs:
            return self.none()
        pairs = ", ".join(f"({job[0]:d}, {job[1]:d})" for job in jobs)
        join = "jobs_job ON cluster = column1 AND proc = column2"
        # Not a subquery: on poor statistics, PostgreSQL runs that again for each job of a schedd.
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT id FROM (VALUES {pairs}) AS wanted JOIN {join}")  # noqa: S608
            ids = ", ".join(f"{pk:d}" for [pk] in cursor.fetchall())
        return self.filter(pk__in=RawSQL(ids, [])) if ids else self.none()  # noqa: S611


def _index_of_known(column: str, *more: str) -> models.Index:
    return _index_where(column, f"job_by_{column}", column, *more)


def _index_where(known: str, name: str, *fields: str) -> models.Index:
    return models.Index(fields=fields, name=name, condition=models.Q(**{f"{known}__isnull": False}))


class Job(Placement, JobGroup, Evaluated, DetailColumns):
    cluster = models.IntegerField()
    proc = models.IntegerField()
    global_id = models.CharField(max_length=400)

    group_hash = models.BigIntegerField()  # of its `GROUP` as read; far quicker to sort by
    stamp = models.BigIntegerField()  # as in a listing
    read_time = models.BigIntegerField()  # Unix time
    generation = models.IntegerField(default=0)  # of the `PollState`, when it was read
    is_costly = models.BooleanField(default=False)  # for a schedd to project

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["cluster", "proc", "schedd", "global_id"], name="one_row_a_job"
            ),
        )
        indexes = (
            models.Index(fields=["schedd", "queued", "ended_hour"], name="job_by_schedd"),
            models.Index(
                fields=["schedd", "cluster", "proc", "stamp", "read_time", "generation", "queued"],
                name="job_last_seen",
                condition=models.Q(queued=True),
            ),
            models.Index(fields=["schedd"], name="job_costly", condition=models.Q(is_costly=True)),
            models.Index(
                fields=["submitted_at", "schedd", "cluster", "proc", "id"], name="job_by_submission"
            ),
            # Lists break ties by id, which matters where millions of jobs have a few values.
            *(_index_of_known(name, "id") for name in LABELS),
            *(
                _index_where("run_seconds", f"ran_by_{name}", name, "status", "ended_hour", "id")
                for name in LABELS
            ),
            *(_index_of_known(name, "id") for name in ("cores", "memory_mb")),
            models.Index(fields=["status", "id"], name="job_by_status"),
            *map(_index_of_known, ("node", "primary_dataset", "worker_tag", "hold_pattern")),
            *map(_index_of_known, ("routed_to", "routed_from", "dag_log")),
            _index_of_known("dag_cluster", "schedd", "dag_node", "cluster"),
            _index_where(
                "dag_cluster", "job_by_dag_status", "dag_cluster", "schedd", "status", "succeeded"
            ),
            _index_where("dag", "job_dag_managers", "workflow", "dag_cluster"),
            _index_where("sized_at", "job_sized_by_workflow", "workflow", "sized_at"),
            _index_where("sized_at", "job_sized_by_owner", "owner", "sized_at"),
            *map(_index_of_known, ("started_at", "ended_at", "run_seconds", "cpu_efficiency")),
        )

    def __str__(self) -> str:
        return self.global_id

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @property
    def key(self) -> JobKey:
        return self.cluster, self.proc, self.global_id

    @property
    def job_id(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @property
    def read_at(self) -> datetime | None:
        return moment(self.read_time)

    @property
    def stale(self) -> bool:
        return self.queued and self.schedd.stale

    @property
    def cores_used(self) -> float | None:
        if self.cpu_efficiency is None or self.cores is None:
            return None
        return self.cpu_efficiency * self.cores

    @property
    def progress(self) -> Progress:
        return current_progress(self.chirp, self.status, self.progress_state == "stalled")

    @property
    def ending(self) -> Meaning | None:
        return meaning(self.exit_code, self.exit_signal, self.succeeded)

    @property
    def hold_words(self) -> str:
        return holds.words(self.hold_code)
