"""Who may see and do what. `RIGHTS` is the whole of it; Django's "staff status" gives nothing."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase

from actions.models import PERMISSION as ACT

VIEWER, OPERATOR, ADMINISTRATOR = "Viewer", "Operator", "Administrator"
UPLOAD_DUMPS = "pools.add_dump"

NO_ROLE = "Your account has no role. Ask an administrator to make it a Viewer or an Operator."
LAPSED = "Single sign-on has not confirmed your role for a day. Sign in to the portal again."


def _of(*apps: str) -> Q:
    return Q(content_type__app_label__in=apps)


_OPERATIONS = _of("checklists", "queues", "throttling", "problems")
_READING = (_of("pools", "jobs") | _OPERATIONS) & Q(codename__startswith="view_")
# Editing a submit template equals running code, so it is granted by name only.
_EDITING = _OPERATIONS & ~Q(codename__endswith="submittemplate")
_UPLOADING = _of("pools") & Q(codename="add_dump")

# No role has `ACT`: whoever has it can remove anyone's jobs, so it too is granted by name only.
# Each of these roles is a group. An Administrator is a superuser, and has every permission.
RIGHTS = {VIEWER: _READING, OPERATOR: _READING | _EDITING | _UPLOADING}


def set_up_roles() -> None:
    for role, permissions in RIGHTS.items():
        group, _ = Group.objects.get_or_create(name=role)
        group.permissions.add(*Permission.objects.filter(permissions))


def group_role(user: User) -> str:
    """Empty for none."""
    groups = {group.name for group in user.groups.all()}
    return next((role for role in (OPERATOR, VIEWER) if role in groups), "")


def role_of(user: User) -> str:
    return ADMINISTRATOR if user.is_superuser else group_role(user)


def set_group_role(user: User, role: str) -> None:
    user.groups.set([*user.groups.exclude(name__in=RIGHTS), *Group.objects.filter(name=role)])


def has_lapsed(user: Any) -> bool:
    return hasattr(user, "identity") and bool(user.identity.has_lapsed)


def why_shut_out(user: Any) -> str:
    """Empty for someone who may read."""
    if has_lapsed(user):
        return LAPSED
    return "" if user.has_perm("pools.view_pool") else NO_ROLE


def may_use_admin(user: Any) -> bool:
    """The admin is for editing, so it is open to whoever may edit something."""
    return not why_shut_out(user) and (
        user.is_superuser
        or any(".view_" not in name for name in user.get_all_permissions() - {ACT})
    )


def template_context(request: HttpRequest) -> dict[str, Any]:
    return {"may_use_admin": lambda: may_use_admin(request.user), "sso": bool(settings.PORTAL_OIDC)}


class RoleRequiredMiddleware(LoginRequiredMiddleware):
    """Every page needs a role unless it is marked `login_not_required`. The API has `HasRole`."""

    def process_view(
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase], *args: Any
    ) -> HttpResponseBase | None:
        if getattr(view_func, "login_required", True) and request.user.is_authenticated:
            in_admin = request.resolver_match and request.resolver_match.app_name == "admin"
            if has_lapsed(request.user):
                logout(request)
            elif reason := why_shut_out(request.user):
                raise PermissionDenied(reason)
            elif in_admin and not may_use_admin(request.user):
                raise PermissionDenied("A Viewer may not open the settings.")
        return super().process_view(request, view_func, *args)
