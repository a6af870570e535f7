from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from pools.selection import PoolPage
from pools.validators import MAX_EXPRESSION_LENGTH
from queries import names, results, saving, table
from queries.examples import EXAMPLES
from queries.forms import QueryForm, SaveForm
from queries.models import Result
from queries.running import BusyError
from queries.shell import command_line
from queries.tally import Row
from queries.tasks import start_query
from web.export import csv_download
from web.forms import refusals_as_messages, refuse_unused, valid
from web.lists import PAGE_SIZE


class QueryPage(PoolPage):
    """A GET changes nothing. Given a query with no result to show, the page posts it at once."""

    template_name = "queries/query.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:  # type: ignore[override]
        if request.GET.keys() <= {"pool"}:
            saved = [(q, saving.may_delete(request.user, q)) for q in saving.seen_by(request.user)]
            return self._show(form=QueryForm(), saved=saved, examples=EXAMPLES)
        form = QueryForm(request.GET)
        refuse_unused(form, request.GET, also=("pool", "result", "sort", "page", "format"))
        if request.GET.get("format", "") not in ("", "csv"):
            form.add_error(None, "format: The only format is csv.")
        if not form.is_valid():
            return self._show(400, form=form)
        result = results.find(request.GET.get("result", ""))
        if result is None or (result.pool, result.terms) != (self.pool, form.terms):
            return self._show(form=form, runs_now=True, has_expired="result" in request.GET)
        try:
            rows = results.sorted_rows(result, request.GET.get("sort", ""))
        except ValidationError as error:
            form.add_error(None, error.messages)
            return self._show(400, form=form)
        if request.GET.get("format") and result.state == "answered":
            lines = table.csv_rows(result, rows)
            return csv_download(results.columns(result), lines, f"{result.noun}s")
        return self._show(form=form, **self._about(result, rows))

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = QueryForm(request.POST)
        if not form.is_valid():
            return self._show(400, form=form)
        try:
            result = start_query(self.pool, form.terms, request.user.pk)
        except BusyError as error:
            form.add_error(None, str(error))
            # htmx shows no page that comes with an error's status.
            return self._show(200 if "HX-Request" in request.headers else 429, form=form)
        sort = request.GET.get("sort", "")
        keeps_order = sort.removeprefix("-") in results.columns(result)
        return redirect(result.get_absolute_url() + (f"&sort={sort}" if keeps_order else ""))

    def _about(self, result: Result, rows: list[Row]) -> dict[str, Any]:
        pages = Paginator(rows, PAGE_SIZE)
        page = pages.get_page(self.request.GET.get("page"))
        return {
            "result": result,
            "gaps": results.gaps(result),
            "page": page,
            "page_numbers": pages.get_elided_page_range(page.number, on_each_side=1, on_ends=1),
            "lines": table.lines(result, list(page)),
            "sort": self.request.GET.get("sort"),
            "command": command_line(result),
        }

    def _show(self, status: int = 200, **context: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(**context), status=status)


class Completions(PoolPage):
    """The options for the list of the input that is being typed in."""

    def get(self, request: HttpRequest, field: str) -> HttpResponse:
        text = request.GET.get(field, "")
        known = names.known(self.pool, request.GET.get("over", ""))
        fits = len(text) <= MAX_EXPRESSION_LENGTH
        options = names.completions(text, known, functions=field == "constraint") if fits else []
        return render(request, "queries/completions.html", {"options": options})


@require_POST
def save(request: HttpRequest) -> HttpResponse:
    with refusals_as_messages(request):
        saved, is_new = saving.save(request.user, **valid(SaveForm(request.POST)).cleaned_data)
        replacing = "" if is_new else ", in place of your earlier query of that name"
        messages.success(request, f"Saved “{saved}”{replacing}.")
    return _back(request)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    saved = get_object_or_404(saving.seen_by(request.user), pk=pk)
    saving.delete(request.user, saved)
    messages.success(request, f"Deleted “{saved}”.")
    return _back(request)


def _back(request: HttpRequest) -> HttpResponse:
    """These forms post to a URL with the parameters of the page that they are on."""
    return redirect(reverse("query", query=request.GET))
