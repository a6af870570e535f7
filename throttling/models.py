from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from queues.models import ComputeElement, Queue, Site
from queues.models.catalogue import Named
from throttling.rules.evaluation import ENDINGS, FAMILY_LEVELS, WINDOW_LEVELS

MAX_WINDOW_MINUTES = 7 * 24 * 60


class Policy(models.Model):
    class Logic(models.TextChoices):
        OR = "OR", "OR: throttle when any check is exceeded"
        AND = "AND", "AND: throttle when all checks are exceeded"

    name = models.CharField(max_length=200, unique=True)
    logic = models.CharField(max_length=3, choices=Logic, default=Logic.OR)

    class Meta:
        verbose_name_plural = "policies"
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name


class Rule(models.Model):
    class Counts(models.TextChoices):
        MISSED = "missed", "Missed workers"
        FAILED = "failed", "Failed workers"
        SUBMITTED = "submitted", "Submitted in the family"
        RUNNING = "running", "Running in the family"
        BOTH = "both", "Submitted or running in the family"

    class Level(models.TextChoices):
        QUEUE = "queue", "per queue"
        SITE = "site", "per site"
        CE = "ce", "per CE"
        WORKERS = "workers", "as workers"
        CORES = "cores", "as cores"

    policy = models.ForeignKey(Policy, models.CASCADE, related_name="rules")
    counts = models.CharField(max_length=10, choices=Counts)
    level = models.CharField(max_length=10, choices=Level)
    limit = models.PositiveIntegerField(
        validators=[MaxValueValidator(10**9)],
        help_text="A count equal to the limit does not exceed it.",
    )
    window_minutes = models.PositiveIntegerField(
        "window (minutes)",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_WINDOW_MINUTES)],
        help_text="For missed and failed workers.",
    )
    stops_queue = models.BooleanField(
        "stops queue", default=False, help_text="For a CE rule; otherwise only that CE is skipped."
    )

    class Meta:
        ordering = ("pk",)

    def __str__(self) -> str:
        return f"{self.get_counts_display()} {self.get_level_display()}"

    def clean(self) -> None:
        ended = self.counts in ENDINGS
        if (
            self.counts
            and self.level
            and self.level not in (WINDOW_LEVELS if ended else FAMILY_LEVELS)
        ):
            right = "per queue, site or CE" if ended else "as workers or as cores"
            raise ValidationError({"level": f"These are counted {right}."})
        if self.counts and ended != (self.window_minutes is not None):
            raise ValidationError(
                {"window_minutes": "Missed and failed workers need a window; others have none."}
            )


class Assignment(models.Model):
    queue = models.OneToOneField(Queue, models.CASCADE, primary_key=True, related_name="assignment")
    policy = models.ForeignKey(Policy, models.CASCADE, related_name="assignments")

    def __str__(self) -> str:
        return f"{self.policy} serves {self.queue}"


class PolicyVersion(models.Model):
    """A policy as it was after a change, whole: its rules and its queues go back together."""

    policy = models.ForeignKey(Policy, models.SET_NULL, null=True, related_name="versions")
    content = models.JSONField()
    queue_ids = models.JSONField(default=list)  # a queue can be renamed
    change = models.CharField(max_length=100)
    made_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return f"{self.content['name']} at {timezone.localtime(self.made_at):%Y-%m-%d %H:%M %Z}"

    @property
    def with_todays_names(self) -> dict[str, Any]:
        names = Queue.objects.filter(pk__in=self.queue_ids).values_list("name", flat=True)
        return {**self.content, "queues": list(names)}


class Downtime(Named):
    """A time, known ahead, in which one queue, site or CE gets no workers."""

    queue = models.ForeignKey(
        Queue, models.CASCADE, null=True, blank=True, related_name="downtimes"
    )
    site = models.ForeignKey(Site, models.CASCADE, null=True, blank=True, related_name="downtimes")
    ce = models.ForeignKey(
        ComputeElement,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="downtimes",
        verbose_name="CE",
    )
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    stops_early = models.BooleanField(
        default=False,
        help_text="Send no worker whose wall time would reach into the downtime.",
    )
    history = HistoricalRecords()

    class Meta:
        ordering = ("-starts_at", "name")

    def clean(self) -> None:
        if sum(pk is not None for pk in (self.queue_id, self.site_id, self.ce_id)) != 1:
            raise ValidationError("Choose exactly one of a queue, a site and a CE.")
        for name in ("starts_at", "ends_at"):
            if (time := getattr(self, name)) and not 2000 <= time.year <= 2200:
                raise ValidationError({name: "It must be between the years 2000 and 2200."})
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": "It must end after it starts."})

    @property
    def subject(self) -> Queue | Site | ComputeElement | None:
        return self.queue or self.site or self.ce


class Recovery(models.Model):
    """A queue's way back to full speed at one CE, after an outage. Cycles keep these."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="recoveries")
    ce = models.CharField("CE", max_length=200, blank=True)  # blank for a queue that has none
    allowance = models.IntegerField(default=1)
    allowed_from = models.DateTimeField()  # ahead of now while it backs off
    counts_from = models.DateTimeField()  # the failures of older workers are dealt with
    failure = models.TextField(blank=True)  # why it backed off, until a probe survives
    waits = models.IntegerField(default=0)  # back-offs in a row
    setup = models.CharField(max_length=64, blank=True)  # a digest of what the failed workers got

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["queue", "ce"], name="one_recovery_a_ce"),)

    def __str__(self) -> str:
        return f"{self.queue} at {self.ce}" if self.ce else str(self.queue)


class Episode(models.Model):
    """A time for which a queue was throttled."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="episodes")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, db_index=True)
    reason = models.TextField()

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return self.reason


class LoggedDecision(models.Model):
    """What a cycle decided for a queue. Cycles that are alike and submit nothing share one."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="decisions")
    first_at = models.DateTimeField()
    at = models.DateTimeField(db_index=True)
    cycles = models.IntegerField(default=1)
    dry_run = models.BooleanField()
    wanted = models.IntegerField(null=True)
    allowed = models.IntegerField()
    submitted = models.IntegerField(null=True)  # null until the schedd has answered
    stopped = models.BooleanField(default=False)  # by a fault, and not by a limit or a rule
    reason = models.TextField(blank=True)
    error = models.TextField(blank=True)  # what went wrong in the cycle itself

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        wanted = "Demand unknown" if self.wanted is None else f"Wanted {self.wanted:,}"
        if self.dry_run:
            done = f"would submit {self.allowed:,}"
        else:
            done = (
                f"submitting {self.allowed:,}"
                if self.submitted is None
                else f"submitted {self.submitted:,}"
            )
        return f"{wanted}, {done}" + (f": {self.reason}" if self.reason else ".")
