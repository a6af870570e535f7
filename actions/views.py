from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from actions import previews, tasks
from actions.activity.feed import ActivityForm
from actions.activity.serializers import EntrySerializer
from actions.confirmation import require_permission
from actions.filters import TargetFilters
from actions.forms import ConfirmationForm, JobActionForm, MachineActionForm, SubjectForm
from actions.models import Access, Action, Target
from actions.serializers import TargetSerializer
from pools.models import Pool
from pools.selection import PoolListPage, PoolPage
from web.forms import refusals_as_messages, refuse_unused, valid
from web.lists import Listing


class NewAction(PoolPage):
    """The URL says which jobs or which machine. The form says what to do to them."""

    template_name = "actions/new.html"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        require_permission(request.user)
        return super().dispatch(request, *args, **kwargs)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if why_off := previews.why_no_preview(self.pool):
            return self._page(why_off=why_off)
        try:
            return self._form_or_preview()
        except ValidationError as error:
            return self._page(refusals=error.messages, status=400)

    post = get

    def _form_or_preview(self) -> HttpResponse:
        request, subject = self.request, SubjectForm(self.request.GET)
        refuse_unused(subject, request.GET, also=["pool"])
        machine, wanted = (valid(subject).cleaned_data[name] for name in ("machine", "action"))
        data = request.POST if request.method == "POST" else None
        chosen = None if machine else subject.selection(self.pool)
        form: Any = (
            JobActionForm(data, chosen, wanted)
            if chosen
            else MachineActionForm(data, instance=Action(machine=machine, kind=wanted))
        )
        if form.is_valid():
            try:
                if chosen:
                    return redirect(
                        previews.of_jobs(form.instance, self.pool, request.user, chosen)
                    )
                return redirect(previews.of_machine(form.instance, self.pool, request.user))
            except ValidationError as error:
                form.add_error(None, error)
        return self._page(400 if form.errors else 200, form=form, chosen=chosen, machine=machine)

    def _page(self, status: int = 200, **context: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(**context), status=status)


class ActionPage(PoolListPage):
    """A preview, which becomes the record once it is confirmed."""

    template_name = "actions/action.html"
    noun = "target"
    needs_pool = False
    filterset_class = TargetFilters
    serializer_class = TargetSerializer

    def find_pool(self) -> Pool | None:
        if self.request.method == "POST":
            require_permission(self.request.user)
        self.action = get_object_or_404(Action.visible_to(self.request.user), pk=self.kwargs["pk"])
        return self.action.pool

    def rows(self) -> QuerySet[Target]:
        return self.action.targets.order_by("pk")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        why_off = Access.to(self.pool).why_off if self.pool else "The pool has been deleted."
        # Not `action`, which is the name that the filters' form takes its address from.
        return super().get_context_data(record=self.action, why_off=why_off, **kwargs)

    def post(self, request: HttpRequest, pk: int) -> HttpResponse:
        with refusals_as_messages(request):
            count = valid(ConfirmationForm(request.POST)).cleaned_data["count"]
            if not tasks.confirm_and_start(self.action, request.user, count):
                messages.info(request, "This had been confirmed already, so nothing more was done.")
        return redirect(self.action)


class ActivityList(PoolListPage):
    template_name = "actions/activity.html"
    noun = "change"
    needs_pool = False
    serializer_class = EntrySerializer

    def listing(self) -> Listing:
        form = ActivityForm(self.request.GET)
        return Listing(form, form.feed() if form.is_valid() else [])

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        shown = ActivityForm.for_page(self.request.GET, timezone.now())
        return super().get_context_data(range=shown, **kwargs)
