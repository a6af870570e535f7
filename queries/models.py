import uuid
from datetime import datetime, timedelta
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from pools.models import Pool
from queries.validators import validate_columns, validate_constraint

KEPT_FOR = timedelta(hours=1)


class Over(models.TextChoices):
    QUEUE = "queue", "Queued jobs"
    HISTORY = "history", "Job history"
    SLOTS = "slots", "Slots"


class Query(models.Model):
    over = models.CharField(max_length=8, choices=Over, default=Over.QUEUE)
    constraint = models.TextField(
        blank=True, validators=[validate_constraint], help_text="Empty matches every ad."
    )
    attributes = models.JSONField(default=list, blank=True, validators=[validate_columns])
    group_by = models.JSONField(default=list, blank=True, validators=[validate_columns])

    class Meta:
        abstract = True

    @property
    def terms(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in Query._meta.fields}

    @property
    def parameters(self) -> dict[str, str]:
        """Its terms, as a URL holds them."""
        terms = self.terms.items()
        return {name: " ".join(v) if isinstance(v, list) else v for name, v in terms if v}

    @property
    def noun(self) -> str:
        return "slot" if self.over == Over.SLOTS else "job"

    @property
    def shown(self) -> list[str]:
        names: list[str] = self.group_by or self.attributes
        return names


class ResultQuerySet(models.QuerySet["Result"]):
    def current(self) -> Self:
        return self.filter(asked_at__gte=timezone.now() - KEPT_FOR)

    def expire(self) -> None:
        self.filter(asked_at__lt=timezone.now() - KEPT_FOR).only("pk").delete()


class Result(Query):
    """One run of a query. Everyone with a role may see it, since each could run it too."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+")
    asked_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    asked_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    time_limit_seconds = models.IntegerField()
    # Each running query holds one of a few numbers, so the database limits how many there are.
    lane = models.IntegerField(null=True, unique=True)

    daemons = models.JSONField(default=list)  # each a `tally.Progress`
    matches = models.BigIntegerField(default=0)
    undecided = models.BigIntegerField(default=0)
    absent = models.JSONField(default=list)  # the attributes that it names and no ad had
    is_full = models.BooleanField(default=False)  # some rows or groups have been left out
    rows = models.JSONField(default=list)  # each a `tally.Row`

    objects = ResultQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.constraint or "true"

    def get_absolute_url(self) -> str:
        query = {"pool": self.pool.name, **self.parameters, "result": str(self.pk)}
        return reverse("query", query=query)

    @property
    def stored(self) -> ResultQuerySet:
        return Result.objects.filter(pk=self.pk)

    @property
    def deadline(self) -> datetime:
        return self.asked_at + timedelta(seconds=self.time_limit_seconds)

    @property
    def state(self) -> str:
        if self.ended_at:
            answered = any(each["read"] or each["state"] == "answered" for each in self.daemons)
            return "answered" if answered else "failed"
        # A request made just before the deadline has the time of a poll to come back in.
        patience = timedelta(seconds=2 * self.time_limit_seconds + 60)
        is_alive = self.lane is not None and timezone.now() < self.deadline + patience
        return "waiting" if is_alive else "failed"

    @property
    def read(self) -> int:
        return sum(daemon["read"] for daemon in self.daemons)

    @property
    def lists_queued_jobs(self) -> bool:
        return self.over == Over.QUEUE and not self.group_by


class SavedQuery(Query):
    """It belongs to no pool, and runs on the one that is being looked at."""

    name = models.CharField(max_length=100)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    shared = models.BooleanField(default=False, help_text="Everyone sees it in their list.")

    class Meta:
        ordering = ("name", "pk")
        verbose_name_plural = "saved queries"
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["owner", "name"], name="one_query_a_name"),)

    def __str__(self) -> str:
        return self.name


class AttributeNames(models.Model):
    """Those that a few whole ads of a pool had, for completing what someone types."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    over = models.CharField(max_length=8, choices=Over)
    names = models.JSONField()
    learnt_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "attribute names"
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["pool", "over"], name="one_list_of_names"),)

    def __str__(self) -> str:
        return f"{self.pool}: {self.over}"
