from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path, reverse

from queues.models import Queue
from queues.models.queue import queue_copied
from throttling import board
from throttling.models import Downtime, Policy, PolicyVersion, Rule
from throttling.replay.report import replay
from throttling.rules import evaluation, policies, versions
from web.admin import AuditedAdmin, ReadOnlyAdmin, still_as_seen
from web.edits.editing import edit


@receiver(queue_copied)
def _keep_policy(original: Queue, copy: Queue, user: Any, **_: Any) -> None:
    policies.share(original, copy, user)


class PolicyForm(forms.ModelForm[Policy]):
    queues = forms.ModelMultipleChoiceField(
        Queue.objects.order_by("name"),
        required=False,
        help_text="A queue has one policy, so choosing it here takes it from any other.",
    )

    class Meta:
        model = Policy
        fields = ("name", "logic")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["queues"] = list(Queue.objects.filter(assignment__policy=self.instance))


class RuleInline(admin.TabularInline[Rule, Policy]):
    model = Rule
    fields = policies.RULE_FIELDS
    extra = 0
    max_num = 100


@admin.register(Policy)
class PolicyAdmin(admin.ModelAdmin[Policy]):
    form = PolicyForm
    inlines = (RuleInline,)
    list_display = ("name", "logic", "limits", "serves")
    search_fields = ("name", "assignments__queue__name")
    change_form_template = "throttling/admin_policy_form.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Policy]:
        return super().get_queryset(request).prefetch_related("rules", "assignments__queue")

    def limits(self, policy: Policy) -> str:
        return _limits(policies.content_of(policy))

    def serves(self, policy: Policy) -> int:
        return len(policy.assignments.all())

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        policies.assign(form.instance, list(form.cleaned_data["queues"]), request.user)
        policies.record_version(form.instance, request.user, "changed" if change else "created")

    def delete_model(self, request: HttpRequest, obj: Policy) -> None:
        policies.delete(obj, request.user)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Policy]) -> None:
        for policy in queryset:
            policies.delete(policy, request.user)

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        url = reverse(
            "admin:throttling_policyversion_changelist", query={"policy__id__exact": object_id}
        )
        return redirect(url)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("<int:pk>/preview/", view(self.preview_view), name="throttling_preview"),
            path("<int:pk>/replay/", view(self.replay_view), name="throttling_replay"),
            *super().get_urls(),
        ]

    def preview_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        try:
            context = _sorted_out(board.preview(pk, self._unsaved(request, pk)))
        except ValidationError as error:
            context = {"faults": error.messages}
        return render(request, "throttling/effects.html", context)

    def replay_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        try:
            context: dict[str, Any] = {"replay": replay(self._unsaved(request, pk))}
        except ValidationError as error:
            context = {"faults": error.messages}
        return render(request, "throttling/replay.html", context)

    def _unsaved(self, request: HttpRequest, pk: int) -> policies.Content:
        """From the form that is being edited; `pk` is 0 for a new policy."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        policy = get_object_or_404(Policy, pk=pk) if pk else Policy()
        # Built as for saving, so that it merges with other people's changes in the same way.
        form = self.get_form(request, policy if pk else None)(request.POST, instance=policy)
        inline = RuleInline(Policy, self.admin_site)
        formset = inline.get_formset(request, policy)(
            **self.get_formset_kwargs(request, policy, inline, "rules")
        )
        form.fields["name"].required = False
        if not (form.is_valid() and formset.is_valid()):
            raise ValidationError(_faults(form, formset))
        kept = [
            row
            for f in formset
            if (row := getattr(f, "cleaned_data", None)) and not row.get("DELETE")
        ]
        return {
            "logic": form.cleaned_data["logic"],
            "rules": [{name: row[name] for name in policies.RULE_FIELDS} for row in kept],
            "queues": [queue.name for queue in form.cleaned_data["queues"]],
        }


@admin.register(PolicyVersion)
class PolicyVersionAdmin(ReadOnlyAdmin):
    list_display = fields = readonly_fields = ("__str__", "change", "made_by", "limits", "queues")
    list_filter = ("policy",)
    change_form_template = "throttling/admin_version_form.html"

    def limits(self, version: PolicyVersion) -> str:
        return _limits(version.content)

    def queues(self, version: PolicyVersion) -> str:
        names = version.content["queues"]
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        version = self.get_object(request, object_id)
        if not (version and request.user.has_perm("throttling.change_policy")):
            return super().change_view(request, object_id, form_url)
        with edit():
            latest = str(PolicyVersion.objects.all()[0].pk)  # any policy may lose or gain queues
            if request.method == "POST":
                done = still_as_seen(request, latest) and self._go_back(request, version)
                return done or redirect(request.path)
            offers = {"revert": _offer(versions.revert, version, request.user)}
            if versions.is_creation(version):
                offers["undo"] = _offer(versions.undo_creation, version, request.user)
        return super().change_view(request, object_id, form_url, {"seen": latest, **offers})

    def _go_back(self, request: HttpRequest, version: PolicyVersion) -> HttpResponse | None:
        action = versions.undo_creation if "undo" in request.POST else versions.revert
        try:
            outcome = action(version, request.user)
        except ValidationError as error:
            self.message_user(request, " ".join(error.messages), messages.ERROR)
            return None
        if not outcome.changed:
            self.message_user(request, "There was nothing to revert.", messages.WARNING)
            return None
        done = "is back as it was" if outcome.policy else "is deleted"
        name = outcome.policy or version.policy
        self.message_user(request, " ".join([f"{name} {done}.", *outcome.notes]))
        if outcome.policy is None:
            return redirect("admin:throttling_policy_changelist")
        return redirect("admin:throttling_policy_change", outcome.policy.pk)


@admin.register(Downtime)
class DowntimeAdmin(AuditedAdmin):
    list_display = ("name", "subject", "starts_at", "ends_at", "stops_early")
    list_select_related = autocomplete_fields = ("queue", "site", "ce")
    search_fields = ("name", "queue__name", "site__name", "ce__name")

    def get_form(self, *args: Any, **kwargs: Any) -> Any:
        help_texts = {"ce": "Choose one of a queue, a site and a CE."}
        return super().get_form(*args, help_texts=help_texts, **kwargs)


def _limits(content: policies.Content) -> str:
    policy = evaluation.Policy.of(content)
    return f" {policy.logic} ".join(map(str, policy.rules)) or "none"


def _faults(form: Any, formset: Any) -> list[str]:
    places = [("", form), *((f"Rule {number}, ", rule) for number, rule in enumerate(formset, 1))]
    return [
        f"{place}{each[name].label}: {message}" if name in each.fields else message
        for place, each in places
        for name, errors in each.errors.items()
        for message in errors
    ] or list(formset.non_form_errors())


def _offer(action: versions.Action, version: PolicyVersion, user: Any) -> dict[str, Any]:
    try:
        outcome, effects = versions.preview(action, version, user)
    except ValidationError as error:
        return {"faults": error.messages}
    return {"outcome": outcome, **_sorted_out(effects)}


def _sorted_out(effects: list[board.Effect]) -> dict[str, Any]:
    changes = [effect for effect in effects if effect.verb]
    return {"changes": changes, "unchanged": len(effects) - len(changes)}
