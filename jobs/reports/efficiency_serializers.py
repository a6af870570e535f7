from typing import Any

from rest_framework.fields import BooleanField, CharField, DateTimeField, FloatField, IntegerField
from rest_framework.serializers import Serializer

from jobs.serializers import MeaningSerializer, NamedSerializer

STORED_FROM = "When the stored finished jobs begin, if the range reaches back past that."


def figure(help_text: str | None = None) -> FloatField:
    return FloatField(allow_null=True, help_text=help_text)


class EfficiencySerializer(NamedSerializer):
    jobs = IntegerField(help_text="Those that are measured.")
    young_jobs = IntegerField(help_text="Left out: running for under 20 minutes.")
    restarted_jobs = IntegerField()
    stalled_jobs = IntegerField()
    failed_jobs = IntegerField()
    cpu_efficiency = figure()
    core_hours = figure()
    wasted_core_hours = figure()
    lost_core_hours = figure("To earlier runs, also of jobs that are idle, held or young.")
    memory_share = figure("Used over requested.")
    queue_seconds = figure("The mean.")
    event_rate = figure("Events per second of one job's wall time.")
    throughput = figure("Events per second of all running jobs together.")
    outside_loop_share = figure()
    reading_share = figure()
    read_bytes = figure()


class StepSerializer(NamedSerializer):
    jobs = IntegerField()
    cpu_efficiency = figure()
    wasted_core_hours = figure()
    event_rate = figure()
    reading_share = figure()


class SourceSerializer(NamedSerializer):
    read_bytes = IntegerField(allow_null=True)
    read_seconds = figure()


class EndingSerializer(Serializer[Any]):
    exit_code = IntegerField(allow_null=True)
    exit_signal = IntegerField(allow_null=True)
    meaning = MeaningSerializer(allow_null=True)
    jobs = IntegerField(source="count")


class GroupSerializer(EfficiencySerializer):
    stored_from = DateTimeField(allow_null=True, help_text=STORED_FROM)
    split_by = CharField()
    parts = EfficiencySerializer(many=True)
    endings = EndingSerializer(many=True)
    steps = StepSerializer(many=True)
    sources = SourceSerializer(many=True, help_text="By IOSite.")
    detail_jobs = IntegerField(help_text="How many jobs the steps and sources are from.")
    detail_is_partial = BooleanField()
