from typing import Any

from rest_framework import serializers
from rest_framework.fields import CharField, DateField, DateTimeField, FloatField, IntegerField

from usage.caveats import caveats_of
from usage.forms import ReportForm
from usage.models import Import
from usage.report import RankedRows


class UsageSerializer(serializers.Serializer[Any]):
    core_hours = FloatField()
    gpu_hours = FloatField()
    cpu_hours = FloatField(allow_null=True)
    cpu_efficiency = FloatField(allow_null=True)
    memory_gb_hours = FloatField(allow_null=True)
    memory_used_gb_hours = FloatField(allow_null=True)
    lost_core_hours = FloatField()
    estimated_core_hours = FloatField()
    jobs = IntegerField()
    succeeded_jobs = IntegerField()
    failed_jobs = IntegerField()
    removed_jobs = IntegerField()
    unknown_jobs = IntegerField()


class NamedSerializer(serializers.Serializer[Any]):
    name = CharField(allow_null=True)


class UsageRowSerializer(NamedSerializer, UsageSerializer):
    pass


class UsageGapSerializer(serializers.Serializer[Any]):
    schedd = CharField()
    starts_at = DateTimeField()
    ends_at = DateTimeField()


class UsageReportSerializer(serializers.Serializer[Any]):
    pool = CharField()
    by = CharField()
    first_day = DateField()
    last_day = DateField()
    time_zone = CharField()
    rows = UsageRowSerializer(many=True)
    total = UsageSerializer()
    known_from = DateTimeField(allow_null=True)
    gaps = UsageGapSerializer(many=True)
    notes = serializers.ListField(child=CharField())


def report_document(form: ReportForm, limit: int | None = None) -> dict[str, Any]:
    """What the API and the command give."""
    report, caveats = form.report, caveats_of(form.pool, form.period)
    document = {
        "pool": form.pool.name,
        "by": report.by,
        "first_day": report.first_day,
        "last_day": report.last_day,
        "time_zone": caveats.zone,
        "rows": [],
        "total": report.total,
        "known_from": caveats.known_from,
        "gaps": caveats.gaps,
        "notes": caveats.notes,
    }
    # The rows are plain values already, and there can be a hundred thousand.
    rows = RankedRows(report)[:limit] if limit else report.rows()
    return dict(UsageReportSerializer(document).data) | {"rows": rows}


class HistoryImportSerializer(serializers.ModelSerializer[Import]):
    pool = CharField(source="pool.name")
    state = CharField(help_text="pending, running, finished or failed")
    error = CharField(source="failure", allow_null=True)
    warnings = serializers.ListField(child=CharField())

    class Meta:
        model = Import
        fields = (
            *("id", "pool", "name", "state", "size_bytes", "read_bytes", "jobs", "runs"),
            *("new_records", "warnings", "error", "added_by", "added_at", "ended_at"),
        )
