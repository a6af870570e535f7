from itertools import pairwise
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from simple_history.admin import SimpleHistoryAdmin

from web.edits import reverting
from web.edits.differences import differences
from web.edits.editing import edit
from web.edits.merging import SEEN
from web.edits.versions import content_at


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """For rows that the portal writes itself."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class AuditedAdmin(SimpleHistoryAdmin):  # type: ignore[misc]
    """For what operators edit: every change records who made it, and can be reverted."""

    formfield_overrides: ClassVar[Any] = {
        field: {"widget": forms.Textarea(attrs={"rows": 3, "class": "form-control"})}
        for field in (models.TextField, models.JSONField)
    }
    show_facets = admin.ShowFacets.NEVER
    object_history_template = "web/admin_history.html"

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, models.DateTimeField):
            zone = f"In {timezone.get_current_timezone_name()}."
            kwargs["help_text"] = f"{db_field.help_text} {zone}".strip()
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def has_view_history_or_change_history_permission(
        self, request: HttpRequest, obj: Any = None
    ) -> bool:
        return bool(self.has_change_permission(request, obj))

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        if not object_id.isdecimal():
            raise Http404
        return super().history_view(request, object_id, extra_context)

    def set_history_delta_changes(self, request: HttpRequest, page: Any, **_: Any) -> None:
        """A version's changes include those of its parts."""
        shown = list(page)
        older = page.paginator.object_list[page.end_index() : page.end_index() + 1]
        for version, previous in pairwise([*shown, *older]):
            version.differences = differences(self.model, content_at(previous), content_at(version))

    def history_form_view(self, request: HttpRequest, object_id: str, version_id: str) -> Any:
        """Shows what a revert would change, and does just that."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        if not (object_id.isdecimal() and version_id.isdecimal()):
            raise Http404
        with edit():
            history = self.model.history.filter(id=object_id).order_by("-history_id")
            version = get_object_or_404(history, history_id=version_id)
            latest = str(history[0].pk)
            context = {"version": version, "seen": latest, "title": f"Revert {version.instance}"}
            try:
                if request.method == "POST" and still_as_seen(request, latest):
                    return self._revert(request, version)
                context["outcome"] = reverting.preview(version, request.user)
            except ValidationError as error:
                context["faults"] = error.messages
        context |= {**self.admin_site.each_context(request), "opts": self.opts}
        return render(request, "web/admin_revert.html", context)

    def _revert(self, request: HttpRequest, version: Any) -> HttpResponse:
        outcome = reverting.revert(version, request.user)
        if outcome.changes_anything:
            self.log_change(request, outcome.row, "Reverted.")
            self.message_user(request, f"“{outcome.row}” was reverted.", messages.SUCCESS)
        else:
            self.message_user(request, "There was nothing to revert.", messages.WARNING)
        for note in outcome.notes:
            self.message_user(request, note, messages.WARNING)
        return redirect(
            f"admin:{self.opts.app_label}_{self.opts.model_name}_change", outcome.row.pk
        )


class SingleRowAdmin(AuditedAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        row = get_object_or_404(self.model)
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", row.pk)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def still_as_seen(request: HttpRequest, latest: str) -> bool:
    """Whether the preview that is being confirmed still holds. If not, it tells the user."""
    if request.POST.get(SEEN, latest) == latest:
        return True
    messages.error(
        request,
        "Someone made a change after you opened this page, so nothing was done. "
        "The preview below takes their change into account.",
    )
    return False


class PartsFormSet(forms.BaseInlineFormSet[Any, Any, Any]):
    """For inline rows that `key` tells apart, whatever its letter case."""

    key: ClassVar[str]

    def clean(self) -> None:
        super().clean()
        former = [str(form.initial.get(self.key)).lower() for form in self.forms]
        taken = set()
        for place, form in enumerate(self.forms):
            value = getattr(form, "cleaned_data", {}).get(self.key)
            if value is None or form.cleaned_data.get("DELETE"):
                continue
            identity = str(getattr(value, "pk", value)).lower()
            if identity in taken:
                form.add_error(self.key, f"{value} is listed already.")
            elif identity in former[place + 1 : self.initial_form_count()]:
                # Rows are saved in order, so the database would see it twice.
                form.add_error(self.key, f"A row below has {value}. Change or delete that first.")
            taken.add(identity)

    @classmethod
    def by(cls, key: str) -> type["PartsFormSet"]:
        return type(cls.__name__, (cls,), {"key": key})
