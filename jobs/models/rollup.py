from typing import Any, ClassVar

from django.db import models

from jobs.columns import name_list_field
from jobs.models.job import JobGroup, Placement
from pools.models import Schedd
from pools.values import LABEL_LENGTH


class BaseRollup(Placement):
    """Counts of jobs, remade for the queue at each poll and for an hour when it gains jobs.

    `jobs.ingest.rollups` fills every model that inherits this. It groups by those of its fields
    that are in `GROUP`, and the others are sums, or extremes if their names begin with `least_` or
    `greatest_`.
    """

    of_queue_only: ClassVar[bool] = False
    # Aggregates of its own, by field. The second are not worked out for idle and held jobs.
    sums_of_all: ClassVar[dict[str, Any]] = {}
    sums_of_started: ClassVar[dict[str, Any]] = {}

    jobs = models.IntegerField()

    class Meta:
        abstract = True


class Consumption(models.Model):
    """Sums of what jobs used. `jobs.ingest.rollups` says over which jobs each is taken."""

    young_jobs = models.IntegerField(null=True)
    measured_jobs = models.IntegerField(null=True)
    restarted_jobs = models.IntegerField(null=True)
    timed_jobs = models.IntegerField(null=True)
    cpu_seconds = models.FloatField(null=True)
    core_seconds = models.FloatField(null=True)
    lost_core_seconds = models.FloatField(null=True)
    memory_used_mb = models.FloatField(null=True)
    memory_mb = models.FloatField(null=True)
    queue_seconds = models.FloatField(null=True)
    events = models.FloatField(null=True)
    event_wall_seconds = models.FloatField(null=True)
    outside_loop_seconds = models.FloatField(null=True)
    loop_wall_seconds = models.FloatField(null=True)
    read_seconds = models.FloatField(null=True)
    read_loop_seconds = models.FloatField(null=True)
    read_bytes = models.FloatField(null=True)
    event_rate = models.FloatField(null=True)

    class Meta:
        abstract = True


class Rollup(BaseRollup, JobGroup, Consumption):
    """What pages read instead of counting jobs. The same filters fit it and `Job`."""

    unsized_jobs = models.IntegerField()  # whose cores are unknown
    cores = models.BigIntegerField(null=True)

    class Meta:
        indexes = (
            models.Index(fields=["schedd", "queued", "ended_hour"], name="rollup_by_schedd"),
            *(
                models.Index(fields=[name, "queued", "ended_hour"], name=f"rollup_by_{name}")
                for name in ("site", "workflow")
            ),
        )

    def __str__(self) -> str:
        return f"{self.jobs} {self.status}"


class BriefRollup(BaseRollup):
    """The main rollup without sites and exit codes, which make most of its rows in a grid pool."""

    status = models.CharField(max_length=16)
    succeeded = models.BooleanField(null=True)
    owner = models.CharField(max_length=LABEL_LENGTH, null=True)
    group = models.CharField(max_length=LABEL_LENGTH, null=True)
    workflow = models.CharField(max_length=LABEL_LENGTH, null=True)
    constraints_met = name_list_field()

    unsized_jobs = models.IntegerField()
    cores = models.BigIntegerField(null=True)
    cpu_seconds = models.FloatField(null=True)
    core_seconds = models.FloatField(null=True)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["schedd", "queued", "ended_hour"], name="brief_by_schedd"),)

    def __str__(self) -> str:
        return f"{self.jobs} {self.status}"


class DemandRollup(BaseRollup):
    """Queued jobs by the sites that they list, which vary too much for the main rollup."""

    of_queue_only = True

    status = models.CharField(max_length=16)
    workflow = models.CharField(max_length=LABEL_LENGTH, null=True)
    desired_sites = name_list_field()
    cores = models.BigIntegerField(null=True)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["schedd", "status"], name="demand_by_schedd"),)

    def __str__(self) -> str:
        return f"{self.jobs} {self.status}"


class DaySum(Consumption):
    """The rollups of one name's jobs that left the queue, by the day on which they ended."""

    schedd = models.ForeignKey(Schedd, models.CASCADE, related_name="+", db_index=False)
    by = models.CharField(max_length=16)  # the column that has the name
    day = models.IntegerField()  # since 1970
    name = models.CharField(max_length=LABEL_LENGTH, null=True)
    stalled_jobs = models.IntegerField(null=True)
    failed_jobs = models.IntegerField(null=True)
    running_cores = models.BigIntegerField(null=True)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["schedd", "by", "day"], name="day_sum_by_schedd"),)

    def __str__(self) -> str:
        return f"{self.by} {self.name}"


class SeenName(models.Model):
    """A name that jobs have or had. It expires no sooner than the last of them."""

    COLUMNS = (
        *("owner", "group", "workflow", "site", "subsite"),
        *("input_location", "primary_dataset", "hold_pattern"),
    )

    schedd = models.ForeignKey(Schedd, models.CASCADE, related_name="+", db_index=False)
    by = models.CharField(max_length=16)  # the column that has the name
    name = models.CharField(max_length=LABEL_LENGTH)  # empty for the jobs that have none
    last_day = models.IntegerField()  # since 1970

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["schedd", "by", "name"], name="one_row_a_name"),
        )

    def __str__(self) -> str:
        return f"{self.by} {self.name}"


USAGE = [field.name for field in Consumption._meta.fields]
