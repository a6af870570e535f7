"""Who may see and do what. Viewers read; Operators also edit queues, rules and checklists."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.models import Group, Permission
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase

VIEWER, OPERATOR = "Viewer", "Operator"
READ_APPS = ("pools", "jobs")
EDIT_APPS = ("checklists", "queues", "throttling", "problems")
NO_ROLE = "Your account has no role. Ask an administrator to add it to Viewer or Operator."


def set_up_roles() -> None:
    # Editing a submit template equals running code, so no role includes it.
    editable = Q(content_type__app_label__in=EDIT_APPS) & ~Q(codename__endswith="submittemplate")
    readable = Q(content_type__app_label__in=READ_APPS + EDIT_APPS, codename__startswith="view_")
    for name, which in ((VIEWER, readable), (OPERATOR, readable | editable)):
        group, _ = Group.objects.get_or_create(name=name)
        group.permissions.add(*Permission.objects.filter(which))


def may_read(user: Any) -> bool:
    return bool(user.is_active and (user.is_staff or user.has_perm("pools.view_pool")))


class RoleRequiredMiddleware(LoginRequiredMiddleware):
    """Every page needs a role unless it is marked `login_not_required`. The API has `HasRole`."""

    def process_view(
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase], *args: Any
    ) -> HttpResponseBase | None:
        protected = getattr(view_func, "login_required", True)
        if protected and request.user.is_authenticated and not may_read(request.user):
            raise PermissionDenied(NO_ROLE)
        return super().process_view(request, view_func, *args)
