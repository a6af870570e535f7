from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from actions.kinds import Kind, Outcome, State
from actions.resources import RESOURCES
from pools.condor import ActingPool, JobKey, Reader, commands
from pools.models import Pool
from pools.values import LABEL_LENGTH

PERMISSION = "actions.act"
LARGE_REMOVAL = 100  # jobs
PREVIEW_LASTS = timedelta(minutes=10)


class Access(models.Model):
    """Whether the portal may act on a pool, and as whom.

    It is no part of `Pool`, so nothing that reads or edits a pool can come by it.
    """

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="+")
    enabled = models.BooleanField(default=False)
    token = models.TextField(blank=True)
    collector = models.CharField(max_length=500, blank=True)  # the pool's, when this was saved

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Actions on {self.pool}"

    @classmethod
    def to(cls, pool: Pool) -> "Access":
        return cls.objects.filter(pool=pool.pk).select_related("pool").first() or cls(pool=pool)

    def actor(self) -> Reader:
        """A child process for `commands`. This is the token's only use."""
        return Reader(ActingPool(self.token), self.pool.time_limit_seconds)

    @property
    def is_for_this_collector(self) -> bool:
        """Others than superusers may be allowed to point a pool somewhere else."""
        return self.collector == self.pool.collector

    @property
    def why_off(self) -> str:
        if self.pool.is_dump:
            return "Dump files are a copy of a pool's past, so they cannot be acted on."
        if self.pool.is_sample:
            return "The sample pool is generated, so it cannot be acted on."
        if not (self.enabled and self.token):
            return "Actions are off for this pool. An Administrator can turn them on."
        if not self.is_for_this_collector:
            return "The pool's collector has changed. An Administrator must turn actions on again."
        return ""


class PoolSwitch(models.Model):
    """A record that someone turned a pool's actions or polling on or off, or changed its token."""

    pool_name = models.CharField(max_length=100)
    change = models.CharField(max_length=100)
    reason = models.CharField(max_length=500, blank=True)
    by = models.CharField(max_length=150, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.change} for {self.pool_name}"


def _value(label: str, least: int, most: int) -> "models.IntegerField[int | None, int | None]":
    limits = [MinValueValidator(least), MaxValueValidator(most)]
    return models.IntegerField(label, null=True, blank=True, validators=limits)


class Action(models.Model):
    """A preview and, once that is confirmed, the record of what was done."""

    pool = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="+")
    pool_name = models.CharField(max_length=100)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    by = models.CharField(max_length=150)
    kind = models.CharField("action", max_length=20, choices=Kind)
    reason = models.CharField(max_length=200)
    machine = models.CharField(max_length=LABEL_LENGTH, blank=True)

    memory_mb = _value("memory (MB)", 1, 10**8)
    disk_mb = _value("disk (MB)", 1, 10**9)
    cores = _value("cores", 1, 10**5)
    wall_minutes = _value("wall time (minutes)", 1, 10**7)
    priority = _value("priority", -(10**9), 10**9)

    # The preview. A drain's jobs are those that it would evict.
    chosen_by = models.TextField()
    jobs = models.IntegerField()
    owners = models.JSONField()  # each has `owner` and `jobs`
    running_jobs = models.IntegerField()  # that would lose their run
    lost_core_hours = models.FloatField(null=True)
    left_out = models.JSONField()  # each has `cause` and `jobs`
    warnings = models.JSONField()
    previewed_at = models.DateTimeField(default=timezone.now)

    confirmed_at = models.DateTimeField(null=True, db_index=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    # Of its present step: to be confirmed, to be started, or to be heard from again.
    deadline = models.DateTimeField()
    outcomes = models.JSONField(default=dict)  # the number of targets with each `Outcome`
    error = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        permissions = (("act", "Can hold, release, remove and edit jobs, and drain machines"),)

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("action", args=[self.pk])

    def clean(self) -> None:
        if not commands.can_be_signed(self.reason):  # then no ad would be seen to have the `mark`
            problem = "This reads as if a password or token came next. Word it differently."
            raise ValidationError({"reason": problem})
        if self.kind in Kind.values and Kind(self.kind).edits != bool(self.new_values):
            raise ValidationError(
                "New values go only with a change of requests."
                if self.new_values
                else "Give at least one new value: memory, disk, cores, wall time or priority."
            )

    def count_outcomes(self) -> None:
        counts = self.targets.values_list("outcome").annotate(models.Count("pk"))
        Action.objects.filter(pk=self.pk).update(outcomes=dict(counts))

    @classmethod
    def visible_to(cls, user: Any) -> "models.QuerySet[Action]":
        return cls.objects.filter(models.Q(confirmed_at__isnull=False) | models.Q(user=user.pk))

    @property
    def new_values(self) -> dict[str, int]:
        return {name: value for name in RESOURCES if (value := getattr(self, name)) is not None}

    @property
    def title(self) -> str:
        subject = self.machine or f"{self.jobs:,} job{'' if self.jobs == 1 else 's'}"
        values = ", ".join(RESOURCES[name].setting(n) for name, n in self.new_values.items())
        return Kind(self.kind).sentence.format(subject=subject, values=values)

    @property
    def mark(self) -> str:
        """By this, an ad that is read back shows that it was this action that changed it."""
        return f"Condor Portal action {self.pk})"

    @property
    def signed_reason(self) -> str:
        return f"{self.reason} ({self.by}, {self.mark}"

    @property
    def needs_count(self) -> bool:
        return self.kind == Kind.REMOVE and self.jobs >= LARGE_REMOVAL

    @property
    def state(self) -> State:
        """Nothing has to run for a preview to expire, or for a crash to show."""
        if self.ended_at:
            return State.STOPPED if self.error else State.FINISHED
        is_late = timezone.now() > self.deadline
        if not self.confirmed_at:
            return State.EXPIRED if is_late else State.PREVIEW
        return State.STOPPED if is_late else State.RUNNING

    @property
    def expires_at(self) -> datetime | None:
        return None if self.confirmed_at else self.deadline

    @property
    def why_stopped(self) -> str:
        if self.error or self.state != State.STOPPED:
            return self.error
        if not self.started_at:
            return "No worker took it up in time, so nothing was done. Is the portal's polling on?"
        return "The process that was carrying it out has stopped. It will not be resumed."

    @property
    def results(self) -> list[tuple[Outcome, int]]:
        return [(each, self.outcomes[each]) for each in Outcome if each in self.outcomes]


class Target(models.Model):
    """A job as it was previewed, or a startd of a machine, and what came of acting on it."""

    action = models.ForeignKey(Action, models.CASCADE, related_name="targets")
    daemon = models.CharField(max_length=LABEL_LENGTH)  # the name of its schedd, or the startd
    cluster = models.IntegerField(null=True)
    proc = models.IntegerField(null=True)
    global_id = models.CharField(max_length=400, null=True)
    owner = models.CharField(max_length=LABEL_LENGTH, null=True)
    status = models.CharField(max_length=16)
    stamp = models.BigIntegerField(null=True)
    before = models.JSONField(null=True)  # the columns that an edit replaces, or a drain's reason
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.NOT_TRIED)
    detail = models.TextField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.job_id or self.daemon

    @property
    def job_id(self) -> str | None:
        return None if self.cluster is None else f"{self.cluster}.{self.proc}"

    @property
    def key(self) -> JobKey:
        return self.cluster or 0, self.proc or 0, self.global_id or ""

    @property
    def colour(self) -> str:
        return Outcome(self.outcome).colour

    @property
    def values_before(self) -> list[str]:
        before = self.before or {}
        return [each.current(before) for each in RESOURCES.values() if each.column in before]
