from typing import Any

from rest_framework import serializers
from rest_framework.fields import BooleanField, CharField, FloatField, IntegerField, ListField

from problems.models import Problem


class ProblemSerializer(serializers.ModelSerializer[Problem]):
    pool = CharField()
    acknowledged = BooleanField()
    acknowledged_by = CharField(allow_null=True)

    class Meta:
        model = Problem
        fields = (
            *(
                "id",
                "pool",
                "kind",
                "subject",
                "evidence",
                "link",
                "cores",
                "started_at",
                "ended_at",
            ),
            *("acknowledged", "acknowledged_by", "acknowledged_until", "note"),
        )


class AcknowledgeSerializer(serializers.Serializer[Any]):
    hours = FloatField(help_text="0 withdraws it.")
    note = CharField(required=False)


class HeldRowSerializer(serializers.Serializer[Any]):
    code = IntegerField(allow_null=True)
    words = CharField()
    message = CharField(allow_null=True, help_text="The `hold_pattern` of its jobs.")
    held_jobs = IntegerField()
    removed_jobs = IntegerField()
    cores = IntegerField()
    top_workflow = CharField(allow_null=True)
    top_site = CharField(allow_null=True)


class HeldSerializer(HeldRowSerializer):
    commands = ListField(child=CharField(), help_text="One for each schedd.")


class IdleSerializer(serializers.Serializer[Any]):
    job = IntegerField(required=False, help_text="Its `id` in `jobs/`.")
    workflow = CharField(required=False)


class NodeSerializer(serializers.Serializer[Any]):
    node = CharField()
    bad = BooleanField()
    jobs = IntegerField()
    failed = IntegerField()
    summary = CharField()
