"""The admin, which pages call Settings. It lists what people edit; the rest keeps its URLs."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.contrib import admin, messages
from django.contrib.admin.views.main import ERROR_FLAG
from django.http import HttpRequest, HttpResponseRedirect
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse

from portal.auth.roles import may_use_admin
from web.returning import came_from


class Subject(NamedTuple):
    model: str
    icon: str
    purpose: str
    part_of: str = ""  # the model that one must be able to edit, if it is another


SUBJECTS = {
    "Pools": [
        Subject("Pool", "network-wired", "Which collectors are polled, and with which token."),
        Subject("Schedd", "inbox", "Delete a retired schedd, with its jobs."),
        Subject("Daemon", "heart-pulse", "Delete a retired negotiator or collector."),
        Subject("PeriodicTask", "clock", "The schedule of polls, checks and clean-ups."),
        Subject("IntervalSchedule", "stopwatch", "The intervals that those tasks run at."),
    ],
    "Problems and coverage": [
        Subject("Thresholds", "triangle-exclamation", "When each kind of problem opens."),
        Subject("Channel", "bell", "The mail addresses and chats that hear of problems."),
        Subject("Checklist", "list-check", "Sets of attributes that job ads should have."),
        Subject("Entry", "square-check", "One attribute of a checklist, with its rules."),
    ],
    "Pilots": [
        Subject("Queue", "layer-group", "Where pilots go, how large they are and how many."),
        Subject("ComputeElement", "door-open", "The gateways that take pilots at sites."),
        Subject("SubmitTemplate", "file-code", "The submit descriptions of pilots."),
        Subject("Credential", "key", "The tokens that pilots are submitted with."),
        Subject("ResourceType", "shapes", "Classes of worker, by cores and memory."),
    ],
    "Throttling": [
        Subject("Policy", "sliders", "Rules that hold a queue's workers back."),
        Subject("PolicyVersion", "clock-rotate-left", "Go back to earlier rules.", "Policy"),
        Subject("Downtime", "calendar-xmark", "When a site, CE or queue takes no workers."),
        Subject("Site", "location-dot", "Queues that share a site's limits."),
        Subject("SiteFamily", "sitemap", "Queues that share limits on cores and memory."),
        Subject("Switch", "power-off", "Stop or resume all submission."),
    ],
    "People": [
        Subject("User", "user", "Who may sign in, and in which role."),
        Subject("Group", "user-shield", "Permissions beyond those of the roles."),
        Subject("ApiToken", "code", "Revoke anyone's API token."),
        Subject("AccessAttempt", "lock", "Delete failed sign-ins, to end a lock-out."),
    ],
}


class AdminSite(admin.AdminSite):
    index_title = "Settings"

    def has_permission(self, request: HttpRequest) -> bool:
        return may_use_admin(request.user)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        # Django answers a filter that it cannot use with the whole list, and only this flag.
        if ERROR_FLAG in request.GET:
            messages.error(request, "The URL had a filter that this list lacks; none is applied.")
        return super().each_context(request) | {"way_back": _way_back(request)}

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        models = {m["object_name"]: m for app in self.get_app_list(request) for m in app["models"]}

        def may_edit(subject: Subject) -> bool:
            rights = models.get(subject.part_of or subject.model, {}).get("perms", {})
            return subject.model in models and any(map(rights.get, ("add", "change", "delete")))

        subjects = {
            heading: rows
            for heading, own in SUBJECTS.items()
            if (rows := [(each, models[each.model]) for each in own if may_edit(each)])
        }
        return super().index(request, {"subjects": subjects})

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        """Saving a form leads back to the portal's page whose link opened it."""

        @wraps(view)
        def returning(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            response = view(request, *args, **kwargs)
            saved = isinstance(response, HttpResponseRedirect) and "_save" in request.POST
            return redirect(back) if saved and (back := _way_back(request)) else response

        return super().admin_view(returning, cacheable)


def _way_back(request: HttpRequest) -> str | None:
    match, page = request.resolver_match, came_from(request)
    is_form = match is not None and match.view_name.endswith(("_add", "_change"))
    return page if is_form and page and not page.startswith(reverse("admin:index")) else None
