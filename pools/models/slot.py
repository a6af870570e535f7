from django.db import models
from django.db.models import Q

from pools.cores.uses import Shortage, Use
from pools.models.pool import Pool
from pools.values import LABEL_LENGTH


class Capacity(models.Model):
    """What a slot or machine adds to its pool. A dynamic slot is counted in its parent."""

    offered_cores = models.IntegerField(null=True)
    free_cores = models.IntegerField(null=True)
    unusable_cores = models.IntegerField(null=True)  # free, but with no memory left to go with them

    class Meta:
        abstract = True

    @property
    def used_cores(self) -> int | None:
        if self.offered_cores is None or self.free_cores is None:
            return None
        return self.offered_cores - self.free_cores


class Slot(Capacity):
    id = models.BigIntegerField(primary_key=True)  # a hash of the row: names can repeat
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="slots")
    name = models.CharField(max_length=LABEL_LENGTH, db_index=True)
    machine = models.CharField(max_length=LABEL_LENGTH, db_index=True)
    site = models.CharField(max_length=LABEL_LENGTH, null=True, db_index=True)
    kind = models.CharField(
        max_length=16, choices=[(k, k) for k in ("static", "partitionable", "dynamic")]
    )
    state = models.CharField(max_length=32, null=True)
    activity = models.CharField(max_length=32, null=True)
    state_since = models.DateTimeField(null=True)
    cores = models.IntegerField(null=True)
    memory_mb = models.IntegerField(null=True)
    gpus = models.IntegerField(null=True)
    user = models.CharField(max_length=LABEL_LENGTH, null=True)
    system = models.CharField(max_length=LABEL_LENGTH, null=True)
    gpu_model = models.CharField(max_length=LABEL_LENGTH, null=True)
    drain_reason = models.CharField(max_length=LABEL_LENGTH, null=True)
    retires_at = models.DateTimeField(null=True)

    # Of its cores or, if it is partitionable, of those left. A backfill slot has none of its own.
    use = models.CharField(max_length=16, choices=Use, null=True)
    shortage = models.CharField(max_length=16, choices=Shortage, null=True)
    left_cores = models.IntegerField(null=True)
    left_memory_mb = models.IntegerField(null=True)
    left_gpus = models.IntegerField(null=True)

    class Meta:
        indexes = (
            models.Index(fields=["pool"], name="slot_with_rest", condition=Q(left_cores__gt=0)),
        )

    def __str__(self) -> str:
        return self.name


class Machine(Capacity):
    """A rollup of one host's slots."""

    id = models.BigIntegerField(primary_key=True)  # a hash of the row
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="machines")
    name = models.CharField(max_length=LABEL_LENGTH, db_index=True)
    site = models.CharField(max_length=LABEL_LENGTH, null=True, db_index=True)
    slots = models.IntegerField()
    memory_mb = models.BigIntegerField(null=True)
    gpus = models.BigIntegerField(null=True)
    system = models.CharField(max_length=LABEL_LENGTH, null=True)
    gpus_by_model = models.JSONField(null=True)  # as `split.gpus_by_model` gives them
    drain_reason = models.CharField(max_length=LABEL_LENGTH, null=True)

    # One for each `Use`. All but the last add up to the offered cores.
    running_cores = models.IntegerField(null=True)
    claimed_idle_cores = models.IntegerField(null=True)
    draining_cores = models.IntegerField(null=True)
    retiring_cores = models.IntegerField(null=True)
    owner_cores = models.IntegerField(null=True)
    stranded_cores = models.IntegerField(null=True)
    available_cores = models.IntegerField(null=True)
    other_cores = models.IntegerField(null=True)
    offline_cores = models.IntegerField(null=True)

    def __str__(self) -> str:
        return self.name

    @property
    def cores_by_use(self) -> dict[str, int | None]:
        return {use.value: getattr(self, use.column) for use in Use}
