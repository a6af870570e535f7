from typing import Any

from rest_framework import serializers

from history.marks import Kind
from jobs.serializers import SummarySerializer
from problems.serializers import ProblemSerializer


class HomeSerializer(SummarySerializer):
    completed_jobs = serializers.IntegerField(
        allow_null=True, help_text="Those that are known to have succeeded or failed."
    )
    failure_rate = serializers.FloatField(allow_null=True, help_text="Of `completed_jobs`.")
    failure_rate_elsewhere = serializers.FloatField(
        allow_null=True, help_text="In the rest of the pool."
    )
    fails_often = serializers.BooleanField()
    offered_cores = serializers.IntegerField(allow_null=True, help_text="Of a site.")
    matching_idle_jobs = serializers.IntegerField(
        allow_null=True, help_text="Of a site: the idle jobs that list it."
    )
    problems = ProblemSerializer(many=True)


class MarkSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text=f"One of {', '.join(Kind.values)}.")
    started_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True, help_text="Null while it lasts.")
    title = serializers.CharField()
    detail = serializers.CharField()
    link = serializers.CharField(help_text="The path of a page that says more.")
