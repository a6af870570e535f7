import secrets
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from simple_history.models import HistoricalRecords

from jobs.models import Job
from pools.models import Pool, Schedd
from queues.models.queue import Queue
from web.edits.versions import Authorship, newest_first, who_set


class State(models.TextChoices):
    PENDING = "pending"  # recorded; whether the schedd has it is not known yet
    SUBMITTED = "submitted"
    IDLE = "idle"  # started once, and waiting again
    HELD = "held"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"
    MISSED = "missed"  # refused, or given up without ever starting


class CeFault(models.TextChoices):
    DOWN = "down"
    REFUSED = "refused"  # it does not accept the token or proxy


WAITING = ("pending", "submitted", "idle", "held")
ACTIVE = (*WAITING, "running")


def new_portal_id() -> str:
    return secrets.token_hex(6)


class Switch(models.Model):
    """The one row that says whether this portal submits, and how its workers are known."""

    submitting = models.BooleanField(default=True, help_text="Off stops submission to every queue.")
    reason = models.CharField(max_length=500, blank=True)
    portal_id = models.CharField(max_length=20, default=new_portal_id, editable=False)
    history = HistoricalRecords()

    class Meta:
        verbose_name = verbose_name_plural = "submission switch"

    def __str__(self) -> str:
        return f"Submission is {'on' if self.submitting else 'off'}"

    @property
    def author(self) -> Authorship | None:
        return who_set(self, "submitting", "reason")

    @property
    def mark(self) -> str:
        """Tells this setting of the switch from any other."""
        return str(newest_first(self).values_list("pk", flat=True).first())

    @property
    def stop_in_words(self) -> str:
        author = self.author
        return f"stopped{f' {author}' if author else ''}: {self.reason or 'no reason was given'}"

    @classmethod
    def get(cls) -> "Switch":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def lock(cls) -> "Switch":
        """Call it in a transaction: whoever else counts or changes workers waits for its end."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]


class WorkerRequest(models.Model):
    """An operator's wish for some workers, which cycles fulfil as far as limits and rules allow."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="requests")
    key = models.CharField(max_length=100)
    count = models.PositiveIntegerField()
    resource_type = models.CharField(max_length=200, blank=True)
    asked_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    asked_at = models.DateTimeField(default=timezone.now)
    open_until = models.DateTimeField()
    cancelled_at = models.DateTimeField(null=True)
    cancelled_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )

    class Meta:
        ordering = ("pk",)
        constraints = (models.UniqueConstraint(fields=["queue", "key"], name="one_request_a_key"),)

    def __str__(self) -> str:
        return f"{self.count} for {self.queue}"

    @cached_property
    def made(self) -> int:
        return self.workers.count()

    @property
    def state(self) -> str:
        if self.cancelled_at:
            return "cancelled"
        if self.made >= self.count:
            return "done"
        return "open" if self.open_until > timezone.now() else "expired"


class Intervention(models.Model):
    """A record of what an operator did to a queue's workers. It outlasts them and the queue."""

    queue = models.ForeignKey(Queue, models.SET_NULL, null=True, related_name="+")
    what = models.TextField()
    by = models.CharField(max_length=150)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.what

    @classmethod
    def record(cls, queue: Queue, by: str, deed: str) -> None:
        cls.objects.create(queue=queue, by=by, what=f"{deed} of the queue {queue}")

    @classmethod
    def record_count(cls, queue: Queue, by: str, verb: str, count: int, noun: str) -> None:
        if count:
            cls.record(queue, by, f"{verb} {count:,} {noun}{pluralize(count)}")


def protect_active(collector: Any, field: Any, workers: Any, using: str) -> None:
    """Their jobs would run on, uncounted."""
    if active := workers.filter(state__in=ACTIVE).exclude(queue__pool__kind=Pool.Kind.SAMPLE)[:20]:
        models.PROTECT(collector, field, active, using)
    models.CASCADE(collector, field, workers, using)


class Worker(models.Model):
    queue = models.ForeignKey(Queue, protect_active, related_name="workers")
    request = models.ForeignKey(WorkerRequest, models.SET_NULL, null=True, related_name="workers")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    message = models.TextField(blank=True)
    unaccounted = models.BooleanField(default=False)  # in neither the queue nor the history
    unused = models.BooleanField(null=True)  # it took no job; judged only where jobs are followed
    is_retry = models.BooleanField(default=False)  # for jobs that earlier workers did not take
    ce = models.CharField("CE", max_length=200, blank=True)
    ce_fault = models.CharField("fault of its CE", max_length=10, choices=CeFault, null=True)
    exit_code = models.BigIntegerField(null=True)
    last_line = models.TextField(blank=True)  # of a failed worker's output, with secrets hidden

    resource_type = models.CharField(max_length=200)
    job_type = models.CharField(max_length=50, null=True)
    pilot_type = models.CharField(max_length=10, null=True)
    cores = models.IntegerField(default=1)
    core_factor = models.IntegerField(default=1)
    memory_mb = models.BigIntegerField(default=1)
    disk_mb = models.BigIntegerField(null=True)
    wall_seconds = models.BigIntegerField(null=True)
    io_intensity = models.BigIntegerField(null=True)

    schedd = models.ForeignKey(Schedd, models.SET_NULL, null=True, related_name="workers")
    account = models.CharField(max_length=255, blank=True)  # set just before the submission
    cluster = models.IntegerField(null=True, db_index=True)
    tag = models.CharField(max_length=64, blank=True, db_index=True)  # `PortalWorker` in its ad
    awaits_removal = models.BooleanField(default=False)  # it has ended, and its job is still queued
    removal_attempts = models.IntegerField(default=0)
    removed_by = models.CharField(max_length=150, blank=True)  # it is active until a cycle does it
    spared_if_running = models.BooleanField(default=False)  # its removal was of waiting workers
    description = models.TextField("submit description", blank=True)

    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    submitted_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    missed_time = models.BigIntegerField(null=True)  # Unix time: a cycle reads these in bulk

    class Meta:
        indexes = (
            models.Index(fields=["state", "queue", "cores", "core_factor"], name="worker_by_state"),
            models.Index(
                fields=["missed_time", "queue", "ce"],
                name="worker_by_miss",
                condition=Q(missed_time__isnull=False),
            ),
            models.Index(
                fields=["queue"], name="worker_to_remove", condition=Q(awaits_removal=True)
            ),
            models.Index(
                fields=["ended_at"],
                name="worker_with_ce_fault",
                condition=Q(ce_fault__isnull=False),
            ),
        )

    def __str__(self) -> str:
        return f"Worker {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("worker", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def job_id(self) -> str | None:
        return None if self.cluster is None else f"{self.cluster}.0"

    def ran_as(self, job: Job) -> bool:
        """Anyone can copy a tag into an ad, but not the owner. A deleted pool leaves no schedd."""
        same_place = self.schedd_id in (None, job.schedd_id) and self.cluster in (None, job.cluster)
        return same_place and (job.worker_tag, job.owner) == (self.tag, self.account)


class WorkerOutput(models.Model):
    """The end of each of a worker's files, as it was when the worker ended."""

    worker = models.OneToOneField(Worker, models.CASCADE, primary_key=True, related_name="+")
    tails = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Output of {self.worker}"


class StrayPilot(models.Model):
    """A queued job with this portal's tag and no worker, as after a restore. Cycles record them."""

    schedd = models.ForeignKey(Schedd, models.CASCADE, related_name="+")
    cluster = models.IntegerField()
    tag = models.CharField(max_length=64)
    account = models.CharField(max_length=255, blank=True)  # blank until the schedd confirms it
    queue = models.ForeignKey(Queue, models.SET_NULL, null=True, related_name="+")  # if it is known
    awaits_removal = models.BooleanField(default=False)
    removal_attempts = models.IntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.cluster}.0 on {self.schedd}"
