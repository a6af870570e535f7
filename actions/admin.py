"""The only place where actions are turned on, and where their token is set."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from actions import tasks
from actions.models import Access, PoolSwitch
from pools.admin import PoolAdmin, PoolForm, token_field
from pools.models import Pool

ABOUT = (
    "Holding, releasing, removing and editing jobs, and draining machines. Besides Administrators, "
    "only people who have that among their Extra permissions can do it."
)


class PoolAndActionsForm(PoolForm):
    allow_actions = forms.BooleanField(label="Allow actions", required=False)
    action_token = token_field(
        "Action token", "An IDTOKEN for actions alone, with WRITE, and ADMINISTRATOR to drain."
    )
    forget_action_token = forms.BooleanField(label="Forget the action token", required=False)
    switch_reason = forms.CharField(
        label="Reason", max_length=500, required=False, help_text="For the activity page."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.access = Access.to(self.instance)
        self.initial["allow_actions"] = not self.access.why_off

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if given.get("action_token") and given.get("forget_action_token"):
            self.add_error("action_token", "Give a new token or forget the stored one, not both.")
        elif self.token and self.token == (given.get("new_token") or self._kept_pool_token):
            self.add_error("action_token", "Polls and submission must use another token than this.")
        elif given.get("allow_actions") and not self.token and "action_token" in given:
            self.add_error("action_token", "Actions need a token of their own.")

    @property
    def token(self) -> str:
        kept = "" if self.cleaned_data.get("forget_action_token") else self.access.token
        return str(self.cleaned_data.get("action_token") or kept)

    @property
    def _kept_pool_token(self) -> str:
        return "" if self.cleaned_data.get("forget_token") else self.instance.token

    def save_access(self) -> list[str]:
        """Returns the changes, in words."""
        access, changes = self.access, []
        if self.token != access.token:
            changes.append(f"{'Set' if self.token else 'Forgot'} the action token")
        access.enabled = self.cleaned_data["allow_actions"]
        if access.enabled != self.initial["allow_actions"]:
            changes.append(f"Turned actions {'on' if access.enabled else 'off'}")
        access.pool, access.collector = self.instance, self.instance.collector
        access.token = self.token
        access.save()
        return changes


@admin.register(Pool)
class PoolAndActionsAdmin(PoolAdmin):
    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = PoolAndActionsForm if _sets_actions(request, obj) else PoolForm
        return super().get_form(request, obj, change, **kwargs | {"form": form})

    def get_fieldsets(self, request: HttpRequest, obj: Pool | None = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if _sets_actions(request, obj):
            forget = ["forget_action_token"] if obj and Access.to(obj).token else []
            fields = ["allow_actions", "action_token", *forget, "switch_reason"]
            fieldsets.insert(1, ("Actions", {"fields": fields, "description": ABOUT}))
        return fieldsets

    def save_model(self, request: HttpRequest, obj: Pool, form: PoolForm, change: bool) -> None:
        super().save_model(request, obj, form, change)
        changes = form.save_access() if isinstance(form, PoolAndActionsForm) else []
        if change and "polling" in form.changed_data:
            changes.append(f"Turned polling {'on' if obj.polling else 'off'}")
        by, reason = str(request.user), form.cleaned_data.get("switch_reason", "")
        for each in changes:
            PoolSwitch.objects.create(pool_name=obj.name, change=each, reason=reason, by=by)

    def test_task(self, pool: Pool) -> Any:
        is_live = pool.kind == Pool.Kind.LIVE
        return tasks.test_connection_and_actions if is_live else super().test_task(pool)


def _sets_actions(request: HttpRequest, pool: Pool | None) -> bool:
    return request.user.is_superuser and (pool is None or pool.kind == Pool.Kind.LIVE)
