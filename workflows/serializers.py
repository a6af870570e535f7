from typing import Any

from rest_framework.fields import (
    BooleanField,
    CharField,
    DateTimeField,
    FloatField,
    IntegerField,
    ListField,
)
from rest_framework.serializers import Serializer

from jobs.reports.efficiency_serializers import figure
from jobs.serializers import NamedSerializer, SummarySerializer
from workflows.sizing.report import LATEST_JOBS


def _count(help_text: str | None = None, **options: Any) -> IntegerField:
    return IntegerField(allow_null=True, help_text=help_text, **options)


def _text(help_text: str | None = None, **options: Any) -> CharField:
    return CharField(allow_null=True, help_text=help_text, **options)


class NodesSerializer(Serializer[Any]):
    total = _count()
    done = _count()
    running = _count()
    waiting = _count()
    failed = _count()
    never_to_run = _count()


class QueuedJobsSerializer(Serializer[Any]):
    running = IntegerField()
    idle = IntegerField()
    held = IntegerField()


class FailedNodeSerializer(Serializer[Any]):
    name = _text(source="dag_node")
    job = IntegerField(source="pk", help_text="The id of the job that failed.")
    job_id = CharField()
    status = CharField()
    exit_code = _count()
    exit_signal = _count()
    attempts = _count()


class DagSerializer(Serializer[Any]):
    job = IntegerField(source="manager.pk", help_text="The id of its DAGMan job.")
    job_id = CharField(source="manager.job_id")
    schedd = CharField(source="manager.schedd.name")
    workflow = _text(source="manager.workflow")
    node = _text("Its name in the DAG that it is a node of.", source="manager.dag_node")
    status = CharField(source="manager.status")
    trouble = _text("DAG_Status, in words.")
    stale = BooleanField(source="manager.stale")
    reported_at = DateTimeField(allow_null=True, help_text="When DAGMan counted the nodes.")
    is_final = BooleanField(help_text="DAGMan counted them as it ended.")
    nodes = NodesSerializer()
    queued_jobs = QueuedJobsSerializer()


class DagDetailSerializer(DagSerializer):
    failed_nodes = FailedNodeSerializer(many=True, help_text="Those whose last job failed.")
    unnamed_failed_nodes = IntegerField(help_text="How many more DAGMan counts.")
    sub_dags = DagSerializer(many=True)
    parent_job = _count(source="parent.pk")
    earlier_run = _count("The id of the DAGMan job of the same file.", source="earlier_run.pk")
    later_run = _count(source="later_run.pk")


class ProgressFiguresSerializer(Serializer[Any]):
    unit = CharField(help_text='"jobs", "nodes" or "nodes and jobs"')
    since = DateTimeField(allow_null=True, help_text="When the first of them was submitted.")
    total = _count()
    fraction = figure("The share of the total that is not left.")
    is_lower_bound = BooleanField(help_text="More jobs may have ended than are stored.")
    why_unknown = _text()
    done = _count()
    failed = _count("With the jobs that were removed.")
    never_to_run = _count()
    outcome_unknown = _count()
    left = _count()
    held_jobs = IntegerField()
    unmaterialized_jobs = IntegerField()
    stale = BooleanField()
    ends_at = DateTimeField(source="estimate.ends_at", allow_null=True)
    per_hour = FloatField(source="estimate.per_hour", allow_null=True)
    why_no_end = _text(source="estimate.why_not")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        parts = "done", "failed", "never_to_run", "outcome_unknown", "left"
        unknown = dict.fromkeys(parts) if instance.why_unknown else {}
        return super().to_representation(instance) | unknown


class ProgressOfWorkflowSerializer(NamedSerializer, ProgressFiguresSerializer):
    dags = ListField(child=IntegerField(), source="dag_managers", help_text="For dags/ID/.")


class WorkflowRowSerializer(SummarySerializer):
    progress = ProgressFiguresSerializer()


class WasteSerializer(NamedSerializer):
    sized_jobs = _count("The finished jobs that are summed.")
    exceeded_jobs = IntegerField(help_text="Those that were held for exceeding a request.")
    memory_gb_hours = figure("Requested.")
    unused_memory_gb_hours = figure()
    unused_memory_share = figure()
    unused_disk_gb_hours = figure()
    unused_core_hours = figure()


class BinSerializer(Serializer[Any]):
    up_to = FloatField()
    jobs = IntegerField()
    stopped_jobs = IntegerField(help_text="They were stopped here, and need more.")


class AdviceSerializer(Serializer[Any]):
    """In MB, or in cores."""

    verdict = CharField(help_text="lower, keep, raise, try_more, too_few or unmeasured")
    measured_jobs = IntegerField()
    unmeasured_jobs = IntegerField()
    outgrown_jobs = IntegerField(help_text="They were stopped for exceeding the request.")
    requested = _count("The median, if requests vary.")
    requests_vary = BooleanField()
    median_used = figure()
    p95_used = figure()
    most_used = figure()
    bins = BinSerializer(many=True)
    request = _count("That would have fitted 95 %; with try_more, the one to try.")
    unfitted_jobs = _count()
    saved_hours = figure("GB-hours, or core-hours.")
    line = _text("For the submit file.")


class KindSerializer(Serializer[Any]):
    owner = _text(source="family.owner")
    workflow = _text(source="family.workflow")
    command = _text(source="family.command")
    gpus = _count(source="family.gpus")
    jobs = IntegerField()
    workflows = IntegerField(help_text="Over 1 where small ones are taken together.")
    last_at = DateTimeField(allow_null=True, help_text="When the latest ended, or was held.")
    memory = AdviceSerializer()
    disk = AdviceSerializer()
    cores = AdviceSerializer()
    submit_lines = ListField(child=CharField())


class RightSizingSerializer(NamedSerializer):
    by = CharField()
    jobs = IntegerField(help_text=f"The latest that were read, at most {LATEST_JOBS:,}.")
    since = DateTimeField(allow_null=True)
    is_partial = BooleanField(help_text="It has older jobs too.")
    left_out_jobs = IntegerField(help_text="They failed, or too few jobs are like them.")
    saved_memory_gb_hours = figure()
    kinds = KindSerializer(many=True)
