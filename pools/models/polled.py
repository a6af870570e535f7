import re
from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from pools.values import LABEL_LENGTH


def version_number(condor_version: str) -> str | None:
    found = re.search(r"\d+\.\d+\.\d+", condor_version)
    return found[0] if found else None


class Polled(models.Model):
    """Something that is read at each poll, and keeps its last figures when that fails."""

    polled_at = models.DateTimeField("last answered", null=True, editable=False)
    attempted_at = models.DateTimeField(null=True, editable=False)
    fresh_until = models.DateTimeField(null=True, editable=False)  # null for a dump
    poll_seconds = models.FloatField(null=True, editable=False)
    error = models.TextField(blank=True, editable=False)
    version = models.CharField(max_length=LABEL_LENGTH, blank=True, editable=False)
    leased_to = models.CharField(max_length=LABEL_LENGTH, blank=True, editable=False)
    leased_until = models.DateTimeField(null=True, editable=False)
    # The keys of the constraints that have been tried on all of its stored ads, and of the rules
    # that were too slow on them and are left out until they are edited.
    known_constraints = models.JSONField(default=list, editable=False)
    slow_rules = models.JSONField(default=list, editable=False)

    class Meta:
        abstract = True

    @property
    def stored(self) -> models.QuerySet[Self]:
        return type(self)._default_manager.filter(pk=self.pk)

    def save_fields(self, **fields: object) -> None:
        """Unlike `save`, this neither undoes an edit made meanwhile nor minds a deleted row."""
        self.stored.update(**fields)
        for name, value in fields.items():
            setattr(self, name, value)

    @property
    def stale(self) -> bool:
        return bool(self.why_stale)

    @property
    def why_stale(self) -> str:
        if self.error:
            return self.error
        if self.polled_at is None:
            return "Waiting for its first poll."
        if self.fresh_until and self.fresh_until < timezone.now():
            return "Not polled lately. Is polling running?"
        return ""

    @property
    def version_number(self) -> str | None:
        return version_number(self.version)


def stale_filter(prefix: str = "") -> Q:
    """`Polled.stale`, for a query."""
    return (
        ~Q(**{f"{prefix}error": ""})
        | Q(**{f"{prefix}polled_at": None})
        | Q(**{f"{prefix}fresh_until__lt": timezone.now()})
    )
