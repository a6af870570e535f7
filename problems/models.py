from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone
from simple_history.models import HistoricalRecords

from pools.models import Pool


class Kind(models.TextChoices):
    STALE_COLLECTOR = "stale-collector"
    STALE_SCHEDD = "stale-schedd"
    STALE_NEGOTIATOR = "stale-negotiator", "Negotiator missing or stuck"
    SATURATED_DAEMON = "saturated-daemon"
    SCHEDD_LIMIT = "schedd-limit", "Schedd near a limit"
    HISTORY_GAP = "history-gap", "Gap in history"
    COSTLY_JOB = "costly-job", "Job that ties up its schedd"
    SLOW_RULE = "slow-rule", "Rule that is too slow"
    HELD_SPIKE = "held-spike", "Spike of held jobs"
    BAD_NODE = "bad-node"
    NO_SLOTS = "no-slots", "No slots at its sites"
    STRANDED_CORES = "stranded-cores", "Many cores stranded"
    STALLED_JOBS = "stalled-jobs"
    LOW_EFFICIENCY = "low-efficiency"
    STOPPED_QUEUE = "stopped-queue"
    THROTTLED_QUEUE = "throttled-queue"
    FAILING_WORKERS = "failing-workers"
    EXPIRING_CREDENTIAL = "expiring-credential", "Credential about to expire"
    UNUSABLE_CE = "unusable-ce", "CE that cannot be used"
    UNACCOUNTED_WORKERS = "unaccounted-workers"
    STARVED_GROUP = "starved-group"
    COVERAGE_FELL = "coverage-fell"
    FAILED_CHECK = "failed-check"


class Severity(models.IntegerChoices):
    NOTICE = 1
    WARNING = 2
    CRITICAL = 3

    @property
    def word(self) -> str:
        return self.name.lower()


def threshold(
    default: int, help_text: str, at_most: int = 1_000_000
) -> "models.PositiveIntegerField[Any, int]":
    bounds = [MinValueValidator(1), MaxValueValidator(at_most)]
    return models.PositiveIntegerField(default=default, help_text=help_text, validators=bounds)


class Thresholds(models.Model):
    """One row. A problem that is open stays so until its figure is a fifth better than these."""

    window_minutes = threshold(60, "How far back to look for holds, failures and gaps.", 1440)
    clear_checks = threshold(
        3, "A problem closes when it has been absent this many times in a row.", 100
    )
    schedd_limit_percent = threshold(90, "Of a schedd's limit on running or queued jobs.", 100)
    negotiator_minutes = threshold(
        10, "Without a reported negotiation cycle, beyond the time that one takes.", 1440
    )
    negotiation_cycle_minutes = threshold(10, "For one cycle of a saturated negotiator.", 1440)
    duty_cycle_percent = threshold(95, "Of a saturated collector or schedd.", 100)
    transfer_wait_minutes = threshold(30, "In a saturated schedd's transfer queue.", 1440)
    lost_updates_percent = threshold(10, "Of those lately sent to a saturated collector.", 100)
    no_slots_jobs = threshold(5, "Idle in one workflow, and wanting only sites with no slots.")
    held_jobs = threshold(20, "Held with one code in the window, to be a spike.")
    held_percent = threshold(
        2, "A spike must also be this much of the number of running jobs.", 100
    )
    node_failures = threshold(6, "In the window, of work that succeeds elsewhere.")
    node_failure_percent = threshold(25, "Of the node's jobs of that work.", 100)
    node_failure_factor = threshold(5, "Times the rate of the rest of its site or pool.")
    stranded_cores = threshold(32, "At one site, or in the whole pool.")
    stranded_percent = threshold(10, "They must also be this much of its offered cores.", 100)
    stalled_jobs = threshold(5, "In one workflow.")
    efficiency_percent = threshold(30, "The CPU efficiency of a workflow's running jobs.", 100)
    efficiency_core_hours = threshold(50, "That those jobs must have held.")
    coverage_drop_points = threshold(5, "Below the best of the last 24 hours.", 100)
    starved_percent = threshold(50, "Of its quota or demand, below which a group is starved.", 80)
    starved_minutes = threshold(15, "That one of a starved group's jobs must have been idle.", 1440)
    history = HistoricalRecords()

    class Meta:
        verbose_name = verbose_name_plural = "thresholds"

    def __str__(self) -> str:
        return "Thresholds"

    @classmethod
    def get(cls) -> "Thresholds":
        return cls.objects.get_or_create(pk=1)[0]


WORST_FIRST = (
    models.F("severity").desc(nulls_last=True),
    models.F("cores").desc(nulls_last=True),
    "pk",
)


class Problem(models.Model):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="problems")
    kind = models.CharField(max_length=30, choices=Kind)
    subject = models.CharField(max_length=255)
    evidence = models.TextField()
    link = models.TextField()
    cores = models.BigIntegerField("cores affected", null=True)
    severity = models.SmallIntegerField(choices=Severity, null=True)  # null if never graded
    severity_reason = models.TextField(blank=True)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    schedds = models.JSONField(default=list)  # the ids of those that its evidence came from
    baseline = models.FloatField(null=True)
    clear_checks = models.IntegerField(default=0)

    acknowledged_until = models.DateTimeField(null=True)

    class Meta:
        ordering = (models.F("cores").desc(nulls_last=True), "pk")
        constraints = (
            models.UniqueConstraint(
                fields=["pool", "kind", "subject"], condition=Q(ended_at=None), name="open_once"
            ),
        )

    def __str__(self) -> str:
        return f"{self.get_kind_display()}: {self.subject}"

    @property
    def title(self) -> str:
        label = self.get_kind_display()
        return label.capitalize() if label.istitle() else label

    @property
    def severity_word(self) -> str | None:
        return Severity(self.severity).word if self.severity else None

    @property
    def acknowledged(self) -> bool:
        return bool(self.acknowledged_until and self.acknowledged_until > timezone.now())

    @property
    def last_acknowledgement(self) -> "Acknowledgement | None":
        return max(self.acknowledgements.all(), key=lambda each: each.pk, default=None)

    @transaction.atomic
    def acknowledge(self, user: Any, until: datetime | None, note: str) -> None:
        """It replaces this user's own period, and shortens nobody else's. None withdraws all."""
        if until and not note:
            raise ValidationError("Leave a note, for whoever looks next.")
        Problem.objects.select_for_update().get(pk=self.pk)
        self.acknowledgements.create(by=user, at=timezone.now(), until=until, note=note)
        periods: dict[int | None, datetime] = {}
        for by, end in Acknowledgement.objects.filter(problem=self).values_list("by", "until"):
            periods = periods | {by: end} if end else {}
        self.acknowledged_until = max(periods.values(), default=None)
        self.save(update_fields=["acknowledged_until"])


class Acknowledgement(models.Model):
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="acknowledgements")
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    at = models.DateTimeField(null=True)  # unknown for those from before it was recorded
    until = models.DateTimeField(null=True)  # null for a withdrawal
    note = models.CharField(max_length=500, blank=True)

    class Meta:
        ordering = ("pk",)
        default_permissions = ()

    def __str__(self) -> str:
        return self.note


class Channel(models.Model):
    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(
        "URL",
        max_length=2000,
        help_text="As apprise writes them: mailtos://…, mmosts://HOST/TOKEN, slack://…, or jsons://HOST/PATH.",
    )
    enabled = models.BooleanField(default=True)
    last_error = models.CharField(max_length=200, blank=True, editable=False)

    class Meta:
        verbose_name = "alert channel"
        default_permissions = ()  # its URL is a secret, for superusers alone

    def __str__(self) -> str:
        return self.name


class Alert(models.Model):
    """One piece of news for one channel, kept until it has gone out."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="alerts")
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="alerts")
    closed = models.BooleanField()
    attempts = models.IntegerField(default=0)
    due_at = models.DateTimeField(null=True, default=timezone.now)  # null once it is sent

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["channel", "problem", "closed"], name="told_once"),
        )

    def __str__(self) -> str:
        return f"{self.problem} to {self.channel}"
