from typing import Any

from rest_framework import serializers
from rest_framework.fields import BooleanField, CharField, DateTimeField, FloatField, IntegerField

from jobs.serializers import JobCountsSerializer
from pools.serializers import CoresByUseSerializer


class StatusTotalSerializer(serializers.Serializer[Any]):
    status = CharField()
    jobs = IntegerField()
    cores = IntegerField(allow_null=True)
    unsized_jobs = IntegerField(help_text="Jobs whose cores are unknown, and not in `cores`.")
    stale_jobs = IntegerField()


class PoolSerializer(JobCountsSerializer):
    name = CharField(source="pool.name")
    kind = CharField(source="pool.kind", help_text="live, dump or sample")
    collector = CharField(source="pool.collector")
    version = CharField(source="pool.version_number", allow_null=True)
    polled_at = DateTimeField(source="pool.polled_at", allow_null=True)
    stale = BooleanField(source="pool.stale", help_text="Of the collector, and so of the slots.")
    why_stale = CharField(source="pool.why_stale")
    machines = IntegerField(source="pool.machine_count", allow_null=True)
    slots = IntegerField(source="pool.slot_count", allow_null=True)
    cores = IntegerField(source="pool.cores", allow_null=True)
    used_cores = IntegerField(source="pool.used_cores", allow_null=True)
    free_cores = IntegerField(source="pool.free_cores", allow_null=True)
    unusable_cores = IntegerField(source="pool.unusable_cores", allow_null=True)
    cores_by_use = CoresByUseSerializer(source="capacity.totals.cores_by_use")
    unmaterialized_jobs = IntegerField(allow_null=True)
    by_status = StatusTotalSerializer(many=True)


class ScheddSerializer(JobCountsSerializer):
    name = CharField(source="schedd.name")
    pool = CharField(source="schedd.pool.name")
    version = CharField(source="schedd.version_number", allow_null=True)
    stale = BooleanField(source="schedd.stale")
    why_stale = CharField(source="schedd.why_stale")
    polled_at = DateTimeField(source="schedd.polled_at", allow_null=True)
    poll_seconds = FloatField(source="schedd.poll_seconds", allow_null=True)
    unmaterialized_jobs = IntegerField(source="poll_state.unmaterialized_jobs", allow_null=True)
    history_starts_at = DateTimeField(source="poll_state.history_starts_at", allow_null=True)
    history_error = CharField(source="poll_state.history_error")


class HitSerializer(serializers.Serializer[Any]):
    kind = CharField()
    name = CharField()
    url = CharField()


class ImportedSerializer(serializers.Serializer[Any]):
    name = CharField()
    is_new = BooleanField()
    counts = serializers.DictField(source="dump.counts", child=IntegerField())
    warnings = serializers.ListField(child=CharField())
