"""The one layout for lists: filters and order in the URL, paging, and CSV."""

from dataclasses import dataclass
from typing import Any, ClassVar

from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.views.generic import TemplateView
from rest_framework.serializers import Serializer

from web.export import csv_response
from web.filters import Filters
from web.forms import refuse_unused
from web.paging import Pages

PAGE_SIZE = 50


@dataclass(frozen=True)
class Listing:
    form: BaseForm
    rows: Any  # a list or a query set
    count: int | None = None


class ListPage(TemplateView):
    """Its template extends `web/list.html`. Give a filter set and rows, or override `listing`."""

    noun: ClassVar[str]
    default_sort: ClassVar[str] = ""
    serializer_class: ClassVar[type[Serializer[Any]]]
    filterset_class: ClassVar[type[Filters]]
    pages_class: ClassVar[Any] = Pages

    def rows(self) -> QuerySet[Any]:
        raise NotImplementedError

    def lacking(self) -> set[str]:
        """The filters and columns that would have nothing to show. A filter in use stays."""
        return set()

    def parameters(self) -> QueryDict:
        parameters = self.request.GET.copy()
        parameters["sort"] = parameters.get("sort") or self.default_sort
        return parameters

    def listing(self) -> Listing:
        filters = self.filterset_class(self.parameters(), self.rows(), request=self.request)
        return Listing(filters.form, filters.qs, filters.exact_count())

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:  # type: ignore[override]
        listing = self.listing()
        refuse_unused(listing.form, request.GET, also=("pool", "page", "format"))
        if request.GET.get("format", "") not in ("", "csv"):
            listing.form.add_error(None, "format: The only format is csv.")
        if not listing.form.is_valid():
            context = self.get_context_data(form=listing.form, noun=self.noun)
            return self.render_to_response(context, status=400)
        if request.GET.get("format") == "csv":
            rows = listing.rows
            rows = rows.iterator(chunk_size=2_000) if isinstance(rows, QuerySet) else rows
            return csv_response(rows, self.serializer_class(), f"{self.noun}s")
        pages = self.pages_class(listing.rows, PAGE_SIZE, listing.count)
        page = pages.get_page(request.GET.get("page"))
        lacking = self.lacking()
        for name in lacking - set(listing.form.changed_data):
            listing.form.fields.pop(name, None)
        context = self.get_context_data(
            form=listing.form,
            lacking=lacking,
            noun=self.noun,
            page=page,
            page_numbers=list(pages.get_elided_page_range(page.number, on_each_side=1, on_ends=1)),
            sort=listing.form.cleaned_data.get("sort"),
            is_filtered=bool(set(listing.form.changed_data) - {"pool", "sort"}),
        )
        return self.render_to_response(context)
