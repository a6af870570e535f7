from typing import Any

from rest_framework import serializers

from pools.models import Dump, Machine, Question, Slot


class CapacitySerializer(serializers.ModelSerializer[Any]):
    pool = serializers.CharField(source="pool.name")
    used_cores = serializers.IntegerField(allow_null=True)
    stale = serializers.BooleanField(source="pool.stale")


CAPACITY = ("offered_cores", "used_cores", "free_cores", "unusable_cores", "stale")


class MachineSerializer(CapacitySerializer):
    class Meta:
        model = Machine
        fields = ("pool", "name", "site", "slots", "memory_mb", "gpus", "system", *CAPACITY)


class SlotSerializer(CapacitySerializer):
    class Meta:
        model = Slot
        fields = (
            *("pool", "name", "machine", "site", "kind", "state", "activity", "state_since"),
            *("cores", "memory_mb", "gpus", "user", "system", *CAPACITY),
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
    figures = serializers.DictField(help_text="Numbers by name; empty in a gap.")
