from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import Group, Permission, User
from django.db.models import QuerySet
from django.http import HttpRequest
from django_celery_beat.admin import IntervalScheduleAdmin
from django_celery_beat.models import IntervalSchedule

from portal.auth import roles
from portal.auth.roles import ADMINISTRATOR, OPERATOR, VIEWER
from portal.models import ApiToken
from web.admin import ReadOnlyAdmin

NO_ROLE = "No role"

admin.site.unregister([User, Group, IntervalSchedule])


class RoleForm(forms.ModelForm[User]):
    role = forms.ChoiceField(
        choices=[(role, role) for role in (VIEWER, OPERATOR, ADMINISTRATOR, NO_ROLE)],
        initial=VIEWER,
        help_text="A Viewer reads. An Operator also edits queues, rules and checklists. "
        "An Administrator may do everything.",
    )


class NewUserForm(RoleForm, AdminUserCreationForm[User]):
    pass


class UserForm(RoleForm, UserChangeForm[User]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["role"] = roles.role_of(self.instance) or NO_ROLE
        if hasattr(self.instance, "identity"):
            field: Any = self.fields["role"]
            given = roles.group_role(self.instance) or NO_ROLE
            field.choices = [(role, role) for role in (given, ADMINISTRATOR)]
            field.help_text = "The groups at the single sign-on provider decide the other roles."

    def clean(self) -> Any:
        data = super().clean() or {}
        administrators = User.objects.filter(is_superuser=True, is_active=True)
        stays = data.get("role") == ADMINISTRATOR and data.get("is_active")
        if not stays and list(administrators) == [self.instance]:
            raise forms.ValidationError("This is the only Administrator. Make another one first.")
        return data


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin[User]):
    form, add_form = UserForm, NewUserForm
    list_display = ("username", "role_shown", "email", "is_active", "last_login")
    list_filter = ("groups", "is_active")
    readonly_fields = ("last_login", "date_joined")
    filter_horizontal = ()  # the theme hides what that widget has chosen
    add_fieldsets = (
        (None, {"fields": ["username", "role", "usable_password", "password1", "password2"]}),
    )

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        extras = ["user_permissions", *(["groups"] if _other_groups().exists() else [])]
        return (
            (None, {"fields": ["username", "password", "role", "is_active", *extras]}),
            ("Person", {"fields": ["first_name", "last_name", "email", *self.readonly_fields]}),
        )

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        choices = {
            "groups": {"queryset": _other_groups(), "label": "Other groups"},
            "user_permissions": {
                "queryset": Permission.objects.all(),
                "label": "Extra permissions",
                "help_text": "Beyond those of the role, such as “Can change submit template”.",
            },
        }
        return super().formfield_for_manytomany(db_field, request, **choices[db_field.name])

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).select_related("identity").prefetch_related("groups")

    @admin.display(description="Role")
    def role_shown(self, user: User) -> str:
        role = roles.role_of(user) or NO_ROLE
        return f"{role} (lapsed)" if role != NO_ROLE and roles.has_lapsed(user) else role

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_superuser = form.cleaned_data["role"] == ADMINISTRATOR
        super().save_model(request, obj, form, change)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        user = form.instance
        role = roles.group_role(user) if hasattr(user, "identity") else form.cleaned_data["role"]
        super().save_related(request, form, formsets, change)
        roles.set_group_role(user, role if role in roles.RIGHTS else "")


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin):
    """For extra permissions that several people share. The roles' own groups are not edited."""

    filter_horizontal = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return _other_groups()


def _other_groups() -> QuerySet[Group]:
    return Group.objects.exclude(name__in=roles.RIGHTS).order_by("name")


@admin.register(ApiToken)
class ApiTokenAdmin(ReadOnlyAdmin):
    list_display = fields = ("name", "user", "created", "expiry", "last_used_at")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("portal.delete_apitoken")


@admin.register(IntervalSchedule)
class IntervalAdmin(IntervalScheduleAdmin):  # type: ignore[misc]
    """Each task has an interval of its own, so several read alike."""

    list_display = ("__str__", "tasks")

    def tasks(self, interval: IntervalSchedule) -> str:
        return ", ".join(task.name for task in interval.periodictask_set.all())
