from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from problems import alerts
from problems.models import Channel, Kind, Problem, Thresholds
from web.admin import ReadOnlyAdmin, SingleRowAdmin

THRESHOLDS_BY_KIND = {
    Kind.SCHEDD_LIMIT: ["schedd_limit_percent"],
    Kind.STALE_NEGOTIATOR: ["negotiator_minutes"],
    Kind.SATURATED_DAEMON: [
        "negotiation_cycle_minutes",
        "duty_cycle_percent",
        "transfer_wait_minutes",
        "lost_updates_percent",
    ],
    Kind.NO_SLOTS: ["no_slots_jobs"],
    Kind.HELD_SPIKE: ["held_jobs", "held_percent"],
    Kind.BAD_NODE: ["node_failures", "node_failure_percent", "node_failure_factor"],
    Kind.STRANDED_CORES: ["stranded_cores", "stranded_percent"],
    Kind.STALLED_JOBS: ["stalled_jobs"],
    Kind.LOW_EFFICIENCY: ["efficiency_percent", "efficiency_core_hours"],
    Kind.COVERAGE_FELL: ["coverage_drop_points"],
    Kind.STARVED_GROUP: ["starved_percent", "starved_minutes"],
}


@admin.register(Thresholds)
class ThresholdsAdmin(SingleRowAdmin):
    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        """Each threshold is under the name of the problem that it opens."""
        of_a_kind = [name for names in THRESHOLDS_BY_KIND.values() for name in names]
        general = [name for name in self.get_fields(request, obj) if name not in of_a_kind]
        sections = {Problem(kind=kind).title: names for kind, names in THRESHOLDS_BY_KIND.items()}
        return [
            (title, {"fields": names}) for title, names in {"General": general, **sections}.items()
        ]


@admin.register(Problem)
class ProblemAdmin(ReadOnlyAdmin):
    list_display = ("subject", "kind", "pool", "cores", "started_at", "ended_at")
    list_filter = ("kind", "pool")
    exclude = ("schedds", "baseline", "clear_checks")


class ChannelForm(forms.ModelForm[Channel]):
    def clean_url(self) -> str:
        alerts.validate_url(url := str(self.cleaned_data["url"]))
        return url


@admin.register(Channel)
class ChannelAdmin(admin.ModelAdmin[Channel]):
    form = ChannelForm
    list_display = ("name", "enabled", "last_error")
    actions = ("send_test",)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)

    has_change_permission = has_delete_permission = has_add_permission = has_view_permission

    @admin.action(description="Send test")
    def send_test(self, request: HttpRequest, channels: QuerySet[Channel]) -> None:
        for channel in channels:
            if alerts.send_test(channel):
                self.message_user(request, f"Sent to {channel}.")
            else:
                self.message_user(
                    request, f"Could not send to {channel}; see the log.", messages.ERROR
                )
