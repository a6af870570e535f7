"""All of this outlasts the jobs and the schedds, and goes only with its pool."""

from datetime import date, timedelta

from django.db import models
from django.utils import timezone

from pools.models import Pool, Schedd
from pools.values import LABEL_LENGTH


class OfPool(models.Model):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        abstract = True
        default_permissions = ()


class Book(models.Model):
    """Whoever changes a pool's usage locks this row first."""

    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="+")
    zone = models.CharField(max_length=64, default=timezone.get_default_timezone_name)
    opened_at = models.DateTimeField(default=timezone.now)
    # These two are null unless that work is under way.
    filled_to = models.BigIntegerField(null=True)  # the last stored job that an upgrade has read
    recounted_to = models.BinaryField(null=True)  # the last entry that is in the totals

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Usage of {self.pool}"


class Entry(OfPool):
    """The evidence on one job. The totals are the sum of what all the entries give."""

    key = models.BinaryField(primary_key=True)
    evidence = models.BinaryField()  # packed; empty in an alias
    alias_of = models.BinaryField(null=True)  # the job's key before its GlobalJobId was edited

    def __str__(self) -> str:
        return bytes(self.key).hex()


class RouteEnd(OfPool):
    """A job that a job router has copied, or the copy."""

    pk = models.CompositePrimaryKey("route", "entry")
    route = models.BigIntegerField()  # a hash of the two job ids, which each of them knows
    entry = models.BinaryField()
    is_copy = models.BooleanField()

    def __str__(self) -> str:
        return f"Route {self.route}"


class Name(OfPool):
    """Of a group, owner, workflow or site. The other tables hold its id, or 0 for none."""

    id = models.BigIntegerField(primary_key=True)  # a hash
    text = models.CharField(max_length=LABEL_LENGTH)

    def __str__(self) -> str:
        return self.text


class Names(models.Model):
    group = models.BigIntegerField()
    owner = models.BigIntegerField()
    workflow = models.BigIntegerField()
    site = models.BigIntegerField()

    class Meta:
        abstract = True


class Total(OfPool, Names):
    """The usage of a day or a month. `usage.accounting.totals` explains the layers."""

    layer = models.SmallIntegerField()
    day = models.IntegerField()  # as `date.toordinal` gives it; the first, for a month

    core_seconds = models.BigIntegerField()
    gpu_seconds = models.BigIntegerField()
    memory_mb_seconds = models.BigIntegerField()
    memory_used_mb_seconds = models.BigIntegerField()
    cpu_seconds = models.BigIntegerField()
    measured_core_seconds = models.BigIntegerField()  # those whose CPU time is known
    lost_core_seconds = models.BigIntegerField()
    estimated_core_seconds = models.BigIntegerField()
    succeeded_jobs = models.BigIntegerField()
    failed_jobs = models.BigIntegerField()
    removed_jobs = models.BigIntegerField()
    unknown_jobs = models.BigIntegerField()

    class Meta(OfPool.Meta):
        constraints = (
            models.UniqueConstraint(
                fields=["pool", "layer", "day", "group", "owner", "workflow", "site"],
                name="one_total_a_day",
            ),
        )
        indexes = (
            models.Index(fields=["pool", "layer", "workflow", "day"], name="total_by_workflow"),
            models.Index(fields=["pool", "layer", "owner", "day", "site"], name="total_by_owner"),
            models.Index(fields=["pool", "layer", "site", "day"], name="total_by_site"),
        )

    def __str__(self) -> str:
        return f"Usage from {date.fromordinal(self.day)}"


class Meter(OfPool):
    """How far one schedd's running jobs have been counted."""

    # It stops for good when its schedd is deleted, since nobody will see those jobs end.
    of_schedd = models.OneToOneField(Schedd, models.SET_NULL, null=True, related_name="+")
    counted_to = models.BigIntegerField()  # Unix time

    def __str__(self) -> str:
        return f"Meter of {self.of_schedd}"


class Rate(Names):
    """What running jobs hold. Each poll adds it to the totals, and need not touch the jobs."""

    meter = models.ForeignKey(Meter, models.CASCADE, related_name="rates", db_index=False)
    since = models.BigIntegerField()  # 0, unless it applies only from a time ahead of the meter
    pilots = models.BooleanField()
    cores = models.BigIntegerField()
    gpus = models.BigIntegerField()
    memory_mb = models.BigIntegerField()
    memory_used_mb = models.BigIntegerField()

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(
                fields=["meter", "since", "pilots", "group", "owner", "workflow", "site"],
                name="one_rate_a_name",
            ),
        )

    def __str__(self) -> str:
        return f"{self.cores} cores"


class Period(OfPool):
    """A time for which we have read a schedd's history, or have failed to."""

    class Kind(models.TextChoices):
        POLLED = "polled"
        GAP = "gap"  # in what was polled
        FILE = "file"

    schedd = models.CharField(max_length=LABEL_LENGTH)
    kind = models.CharField(max_length=8, choices=Kind)
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    longest_pause = models.DurationField(default=timedelta)  # between two records of a file

    class Meta(OfPool.Meta):
        indexes = (
            models.Index(fields=["pool", "schedd", "kind", "ends_at"], name="period_by_end"),
        )

    def __str__(self) -> str:
        return f"{self.schedd}: {self.starts_at} to {self.ends_at}"


class Import(OfPool):
    """A history file that is added to a live pool, and how far that has come."""

    SILENCE = timedelta(minutes=5)

    name = models.CharField(max_length=LABEL_LENGTH)
    size_bytes = models.BigIntegerField()
    read_bytes = models.BigIntegerField(default=0)
    jobs = models.BigIntegerField(default=0)
    runs = models.BigIntegerField(default=0)
    new_records = models.BigIntegerField(default=0)  # those that added to what was known
    warnings = models.JSONField(default=list)
    error = models.TextField(blank=True)
    added_by = models.CharField(max_length=150, blank=True)  # blank for the command
    added_at = models.DateTimeField(default=timezone.now)
    heard_at = models.DateTimeField(default=timezone.now)  # from the task that is to read it
    ended_at = models.DateTimeField(null=True)

    class Meta(OfPool.Meta):
        ordering = ("-pk",)

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.ended_at:
            return "failed" if self.error else "finished"
        if timezone.now() > self.heard_at + self.SILENCE:
            return "failed"
        return "running" if self.read_bytes else "pending"

    @property
    def failure(self) -> str | None:
        if self.state != "failed":
            return None
        return self.error or (
            "Nothing has been read for five minutes. If the portal was restarted, add the file "
            "again; nothing is counted twice."
        )

    @property
    def fraction(self) -> float:
        return self.read_bytes / max(self.size_bytes, self.read_bytes, 1)  # a file can grow
