from typing import Any

from rest_framework import serializers
from rest_framework.fields import BooleanField, CharField, FloatField, IntegerField

from problems.models import Acknowledgement, Problem


class AcknowledgementSerializer(serializers.ModelSerializer[Acknowledgement]):
    by = CharField(allow_null=True)

    class Meta:
        model = Acknowledgement
        fields = ("by", "at", "until", "note")


class ProblemRowSerializer(serializers.ModelSerializer[Problem]):
    pool = CharField()
    severity = CharField(
        source="severity_word", allow_null=True, help_text="critical, warning or notice"
    )
    acknowledged = BooleanField()
    acknowledged_by = CharField(source="last_acknowledgement.by", allow_null=True)
    note = CharField(source="last_acknowledgement.note", default="")

    class Meta:
        model = Problem
        fields: tuple[str, ...] = (
            *("id", "pool", "kind", "subject", "evidence", "link", "cores"),
            *("started_at", "ended_at"),
            *("acknowledged", "acknowledged_by", "acknowledged_until", "note"),
            *("severity", "severity_reason"),
        )


class ProblemSerializer(ProblemRowSerializer):
    acknowledgements = AcknowledgementSerializer(
        many=True, help_text="Oldest first. One with no `until` is a withdrawal."
    )

    class Meta(ProblemRowSerializer.Meta):
        fields = (*ProblemRowSerializer.Meta.fields, "acknowledgements")


class AcknowledgeSerializer(serializers.Serializer[Any]):
    hours = FloatField(help_text="0 withdraws it.")
    note = CharField(required=False)


class HeldRowSerializer(serializers.Serializer[Any]):
    code = IntegerField(allow_null=True)
    words = CharField()
    message = CharField(allow_null=True, help_text="The `hold_pattern` of its jobs.")
    held_jobs = IntegerField()
    removed_jobs = IntegerField()
    cores = IntegerField(allow_null=True)
    top_workflow = CharField(allow_null=True)
    top_site = CharField(allow_null=True)


class HeldSerializer(HeldRowSerializer):
    commands = serializers.SerializerMethodField(
        help_text="They release exactly these jobs: one for each schedd and 2,000 jobs."
    )

    def get_commands(self, group: dict[str, Any]) -> list[str]:
        return list(group["commands"]())


class IdleSerializer(serializers.Serializer[Any]):
    job = IntegerField(required=False, help_text="Its `id` in `jobs/`.")
    workflow = CharField(required=False)


class NodeSerializer(serializers.Serializer[Any]):
    node = CharField()
    bad = BooleanField()
    jobs = IntegerField()
    failed = IntegerField()
    summary = CharField()
