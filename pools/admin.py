from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from pools import questions, tasks
from pools.dumps import describe_counts
from pools.models import Daemon, Dump, Pool, Schedd, Slot
from web.admin import ReadOnlyAdmin

LABEL_SETTINGS = (
    "workflow_attributes",
    "site_attributes",
    "desired_sites_attribute",
    "undesired_sites_attribute",
)


def token_field(label: str, purpose: str) -> forms.RegexField:
    return forms.RegexField(
        r"\A[\w-]+\.[\w-]+\.[\w-]+\Z",
        strip=True,
        label=label,
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        error_messages={"invalid": "Paste the one line that condor_token_create prints."},
        help_text=f"{purpose} It is never shown again; leave this empty to keep the stored one.",
    )


class PoolForm(forms.ModelForm[Pool]):
    new_token = token_field("Token", "An IDTOKEN, if the pool asks for one.")
    forget_token = forms.BooleanField(label="Forget the stored token", required=False)

    def clean_forget_token(self) -> bool:
        forget = bool(self.cleaned_data["forget_token"])
        if forget and self.cleaned_data.get("new_token"):
            raise forms.ValidationError("Give a new token or forget the stored one, but not both.")
        return forget


class DumpInline(admin.TabularInline[Dump, Pool]):
    model = Dump
    fields = readonly_fields = ("name", "ads", "taken_at", "imported_at")
    can_delete = False
    max_num = 0

    def get_queryset(self, request: HttpRequest) -> QuerySet[Dump]:
        return super().get_queryset(request).defer("content")

    def ads(self, dump: Dump) -> str:
        return describe_counts(dump.counts)


class CascadingAdmin(admin.ModelAdmin[Any]):
    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every job and slot by name, and ask for the right to delete each."""
        return [f"{row}, with everything stored about it" for row in objs], {}, set(), []


class PoolAdmin(CascadingAdmin):
    """`actions.admin` adds its settings to this, and registers the result."""

    form = PoolForm
    list_display = ("name", "kind", "collector", "polling", "polled_at", "health")
    actions = ("test_connection",)
    change_form_template = "pools/admin_pool_form.html"

    def get_fieldsets(self, request: HttpRequest, obj: Pool | None = None) -> Any:
        live = ["collector", "new_token", *(["forget_token"] if obj and obj.token else [])]
        source: dict[str, list[str]] = {
            "live": [*live, "polling"],
            "sample": ["sample_jobs", "sample_seed", "polling"],
            "dump": [],
        }
        return [
            (
                None,
                {"fields": ["name", *source[obj.kind if obj else "live"], "time_limit_seconds"]},
            ),
            ("Workflows and sites", {"fields": LABEL_SETTINGS}),
        ]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return False  # or `?token__startswith=` would spell the token out

    def get_inlines(self, request: HttpRequest, obj: Pool | None) -> Any:
        return [DumpInline] if obj and obj.is_dump else []

    def save_model(self, request: HttpRequest, obj: Pool, form: PoolForm, change: bool) -> None:
        token = form.cleaned_data.get("new_token")
        if token or form.cleaned_data.get("forget_token"):
            obj.token = token or ""
        # Only what the form holds: a poll may have written the other columns since.
        edited = [field.name for field in obj._meta.concrete_fields if field.editable][1:]
        obj.save(update_fields=edited if change else None)

    def response_add(self, request: HttpRequest, obj: Pool, post_url_continue: Any = None) -> Any:
        if "_test" in request.POST:
            return self._test(request, obj)
        return super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: Pool) -> HttpResponse:
        if "_test" in request.POST:
            return self._test(request, obj)
        return super().response_change(request, obj)

    @admin.display
    def health(self, pool: Pool) -> str:
        return pool.why_stale or "Fresh"

    @admin.action(description="Test connection", permissions=["change"])
    def test_connection(self, request: HttpRequest, pools: QuerySet[Pool]) -> HttpResponse | None:
        if len(pools) != 1:
            self.message_user(request, "Select one pool to test.", messages.WARNING)
            return None
        return self._test(request, pools[0])

    def test_task(self, pool: Pool) -> Any:
        return tasks.test_connection

    def _test(self, request: HttpRequest, pool: Pool) -> HttpResponse:
        question = questions.ask(pool, self.test_task(pool), request.user, "Connection test")
        return redirect("question", question.pk)


@admin.register(Schedd)
class ScheddAdmin(CascadingAdmin, ReadOnlyAdmin):
    list_display = ("name", "pool", "polled_at", "error")
    readonly_fields = fields = (*list_display, "poll_seconds", "address", "version", "listed_at")
    list_filter = ("pool",)
    search_fields = ("name",)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A schedd that was shut down for good can be removed before it expires."""
        return request.user.has_perm("pools.delete_schedd")


@admin.register(Daemon)
class DaemonAdmin(ReadOnlyAdmin):
    list_display = ("name", "kind", "pool", "listed", "heard_at")
    readonly_fields = fields = (*list_display, "version", "listed_at")
    list_filter = ("pool", "kind")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Removing a negotiator that was shut down for good ends its problem."""
        return request.user.has_perm("pools.delete_daemon")


@admin.register(Slot)
class SlotAdmin(ReadOnlyAdmin):
    list_display = ("name", "pool", "site", "kind", "state", "cores", "memory_mb")
    list_filter = ("pool", "kind")
    search_fields = ("name",)
    exclude = ("id",)
    ordering = ("name",)
