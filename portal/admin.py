from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest

from portal.access import OPERATOR, VIEWER
from portal.models import ApiToken
from web.admin import ReadOnlyAdmin

admin.site.unregister(User)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin[User]):
    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """A new user starts as a Viewer, and an Operator needs the admin to do any editing."""
        super().save_related(request, form, formsets, change)
        user = form.instance
        if not change:
            user.groups.add(Group.objects.get(name=VIEWER))
        was_operator = any(group.name == OPERATOR for group in form.initial.get("groups", ()))
        is_operator = user.groups.filter(name=OPERATOR).exists()
        if is_operator or was_operator:
            user.is_staff = is_operator or user.is_superuser
            user.save(update_fields=["is_staff"])


@admin.register(ApiToken)
class ApiTokenAdmin(ReadOnlyAdmin):
    list_display = fields = ("name", "user", "created", "expiry", "last_used_at")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("portal.delete_apitoken")
