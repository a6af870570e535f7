from django.db import models
from django.utils import timezone

from pools.models.pool import Pool
from pools.values import LABEL_LENGTH


class Dump(models.Model):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="dumps")
    name = models.CharField(max_length=LABEL_LENGTH)
    digest = models.CharField(max_length=64)
    content = models.BinaryField()
    counts = models.JSONField()
    taken_at = models.DateTimeField(null=True)
    imported_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("imported_at", "pk")
        constraints = (models.UniqueConstraint(fields=["pool", "digest"], name="one_dump_once"),)

    def __str__(self) -> str:
        return self.name
