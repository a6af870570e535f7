from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from pools.cores.totals import Totals
from pools.cores.uses import RULES
from pools.models import Dump, Machine, Question, Slot


class CoresByUseSerializer(serializers.Serializer[Any]):
    """All but `offline` add up to the offered cores."""

    def get_fields(self) -> dict[str, Any]:
        return {
            use.value: serializers.IntegerField(allow_null=True, help_text=rule)
            for use, rule in RULES.items()
        }


class GpuCountsSerializer(serializers.Serializer[Any]):
    total = serializers.IntegerField(help_text="Used, free and withheld.")
    used = serializers.IntegerField(help_text="On a claimed slot.")
    free = serializers.IntegerField()
    withheld = serializers.IntegerField(help_text="Draining, retiring or kept by the owner.")
    offline = serializers.IntegerField()


class GpuModelSerializer(GpuCountsSerializer):
    model = serializers.CharField(allow_null=True)


class CapacitySerializer(serializers.ModelSerializer[Any]):
    pool = serializers.CharField(source="pool.name")
    used_cores = serializers.IntegerField(allow_null=True)
    stale = serializers.BooleanField(source="pool.stale")


CAPACITY = ("offered_cores", "used_cores", "free_cores", "unusable_cores", "stale")


class MachineSerializer(CapacitySerializer):
    cores_by_use = CoresByUseSerializer()
    gpus_by_model = serializers.SerializerMethodField()

    class Meta:
        model = Machine
        fields = (
            *("pool", "name", "site", "slots", "memory_mb", "gpus", "system", *CAPACITY),
            *("cores_by_use", "drain_reason", "gpus_by_model"),
        )

    @extend_schema_field(GpuModelSerializer(many=True))
    def get_gpus_by_model(self, machine: Machine) -> list[dict[str, Any]]:
        return Totals.of_machine(machine).gpus_by_model


class SlotSerializer(CapacitySerializer):
    class Meta:
        model = Slot
        fields = (
            *("pool", "name", "machine", "site", "kind", "state", "activity", "state_since"),
            *("cores", "memory_mb", "gpus", "user", "system", *CAPACITY),
            *("use", "shortage", "left_cores", "left_memory_mb", "left_gpus"),
            *("drain_reason", "retires_at", "gpu_model"),
        )


class DumpSerializer(serializers.ModelSerializer[Dump]):
    pool = serializers.CharField(source="pool.name")

    class Meta:
        model = Dump
        fields = ("pool", "name", "counts", "taken_at", "imported_at")


class QuestionSerializer(serializers.ModelSerializer[Question]):
    url = serializers.HyperlinkedIdentityField("api-question-detail")
    state = serializers.CharField(help_text="waiting, answered or failed")
    error = serializers.CharField(source="failure", allow_null=True)

    class Meta:
        model = Question
        fields = ("id", "url", "topic", "state", "asked_at", "answered_at", "answer", "error")


class PointSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    figures = serializers.DictField(help_text="Each the mean of its readings; empty in a gap.")
    extremes = serializers.DictField(
        child=serializers.ListField(child=serializers.FloatField()),
        help_text="The lowest and the highest reading of each figure that varied.",
    )
    incomplete = serializers.ListField(
        child=serializers.CharField(), help_text="The figures that lack some of their readings."
    )


class UploadSerializer(serializers.Serializer[Any]):
    pool = serializers.CharField(max_length=100)
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True))
