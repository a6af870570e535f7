from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from pools.condor import Location
from pools.models.polled import Polled
from pools.validators import (
    validate_attribute_name,
    validate_attribute_names,
    validate_collector,
    validate_name,
)
from pools.values import LABEL_LENGTH

MAX_SAMPLE_JOBS = 1_000_000


class Pool(Polled):
    """Its `Polled` fields are those of the collector."""

    class Kind(models.TextChoices):
        LIVE = "live", "Live pool"
        DUMP = "dump", "Dump files"
        SAMPLE = "sample", "Sample pool"

    name = models.CharField(max_length=100, unique=True, validators=[validate_name])
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.LIVE)
    collector = models.CharField(
        max_length=500,
        blank=True,
        validators=[validate_collector],
        help_text="HOST or HOST:PORT. Separate fail-over collectors with commas.",
    )
    token = models.TextField(blank=True)
    polling = models.BooleanField(default=True, help_text="Off keeps the pool, marked as stale.")
    time_limit_seconds = models.PositiveIntegerField(
        "time limit",
        default=300,
        validators=[MinValueValidator(1), MaxValueValidator(3600)],
        help_text="Seconds allowed for one poll of the collector, or of one schedd.",
    )
    workflow_attributes = models.CharField(
        max_length=1000,
        default="WMAgent_RequestName, CRAB_ReqName, bps_run, JobBatchName, Cmd",
        validators=[validate_attribute_names],
        help_text="Job attributes. The first that has a value names the job's workflow.",
    )
    site_attributes = models.CharField(
        max_length=1000,
        default="GLIDEIN_CMSSite, CMSProcessingSiteName, GLIDEIN_Site, GLIDEIN_ResourceName",
        validators=[validate_attribute_names],
        help_text="Slot attributes. The first that has a value names the site. "
        "In jobs they are also found as MATCH_…, MATCH_EXP_JOB_… and MachineAttr…0.",
    )
    desired_sites_attribute = models.CharField(
        max_length=LABEL_LENGTH,
        blank=True,
        default="DESIRED_Sites",
        validators=[validate_attribute_name],
        help_text="The job attribute that lists the sites where a job may run.",
    )
    undesired_sites_attribute = models.CharField(
        max_length=LABEL_LENGTH,
        blank=True,
        default="UNDESIRED_Sites",
        validators=[validate_attribute_name],
        help_text="The job attribute that lists the sites to leave out of those.",
    )
    sample_jobs = models.PositiveIntegerField(
        default=5_000, validators=[MinValueValidator(100), MaxValueValidator(MAX_SAMPLE_JOBS)]
    )
    sample_seed = models.PositiveIntegerField(default=1)

    poll_interval_seconds = models.PositiveIntegerField(default=60, editable=False)
    dumped_at = models.DateTimeField(null=True, editable=False)
    checked_at = models.DateTimeField(null=True, editable=False)  # for problems
    clock_error = models.TextField(blank=True, editable=False)  # ours disagrees with its own
    group_names = models.JSONField(default=list, editable=False)  # those of its negotiators
    dumps_read_with = models.CharField(max_length=64, blank=True, editable=False)

    # Rollups of the slots; null until they have been read.
    machine_count = models.IntegerField(null=True, editable=False)
    slot_count = models.IntegerField(null=True, editable=False)
    cores = models.BigIntegerField(null=True, editable=False)
    used_cores = models.BigIntegerField(null=True, editable=False)
    free_cores = models.BigIntegerField(null=True, editable=False)
    unusable_cores = models.BigIntegerField(null=True, editable=False)
    # For each set of constraints that some slots meet: their names, offered cores and free cores.
    cores_by_constraints = models.JSONField(default=list, editable=False)
    # The smallest cores, memory and GPUs that idle jobs ask for, which decide what is stranded.
    waiting_sizes = models.JSONField(default=list, editable=False)

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.kind == self.Kind.LIVE and not self.collector:
            raise ValidationError({"collector": "A live pool needs its collector's address."})

    @classmethod
    def choose(cls, name: str | None) -> "Pool":
        """The pool of that name, or the only one."""
        pools = list(cls.objects.all())
        matches = [pool for pool in pools if not name or pool.name == name]
        if len(matches) == 1:
            return matches[0]
        if not pools:
            raise ValidationError("There is no pool yet.")
        problem = f"There is no pool named {name}" if name else "Say which pool"
        raise ValidationError(f"{problem}; the pools are {', '.join(map(str, pools))}.")

    @property
    def is_dump(self) -> bool:
        return self.kind == self.Kind.DUMP

    @property
    def is_sample(self) -> bool:
        return self.kind == self.Kind.SAMPLE

    @property
    def machines_name_sites(self) -> bool:
        return self.machines.exclude(site=None).exists()

    @property
    def now(self) -> datetime:
        return self.dumped_at or timezone.now()

    @property
    def check_is_old(self) -> bool:
        return not self.checked_at or self.now - self.checked_at > self.stale_after

    @property
    def stale_after(self) -> timedelta:
        return timedelta(seconds=max(3 * self.poll_interval_seconds, 300))


class Schedd(Polled):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="schedds", editable=False)
    name = models.CharField(max_length=LABEL_LENGTH, editable=False)
    address = models.TextField(blank=True, editable=False)
    max_running = models.IntegerField(null=True, editable=False)
    listed = models.BooleanField(default=True, editable=False)
    listed_at = models.DateTimeField("last listed by the collector", editable=False)
    timeouts = models.IntegerField(default=0, editable=False)  # in a row
    backed_off_until = models.DateTimeField(null=True, editable=False)
    careful_until = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ("name", "pk")
        constraints = (models.UniqueConstraint(fields=["pool", "name"], name="one_schedd_a_name"),)

    def __str__(self) -> str:
        return self.name

    @property
    def location(self) -> Location:
        careful = bool(self.careful_until and self.careful_until > timezone.now())
        return Location(self.name, self.address, self.version, careful=careful)
