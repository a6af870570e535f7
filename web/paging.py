from typing import Any

from django.core.paginator import EmptyPage, InvalidPage, Page, Paginator
from django.db.models import OrderBy, QuerySet
from django.db.models.lookups import IsNull
from rest_framework.exceptions import ValidationError
from rest_framework.fields import IntegerField
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

MAX_ROWS = 1_000_000_000


class Pages(Paginator):  # type: ignore[type-arg]
    """Takes its count from a rollup where there is one, and sorts ids rather than whole rows."""

    def __init__(self, rows: Any, per_page: int, count: int | None = None) -> None:
        super().__init__(rows, per_page)
        self._is_counted = count is None
        if count is not None:
            self.count = count

    def validate_number(self, number: Any) -> int:
        try:
            return super().validate_number(number)
        except EmptyPage:
            if self._is_counted:
                raise
        self._count_the_rows()
        return super().validate_number(number)

    def page(self, number: Any) -> "Page[Any]":
        rows, number = self.object_list, self.validate_number(number)
        if not isinstance(rows, QuerySet):
            return super().page(number)
        start = (number - 1) * self.per_page
        ids = _ids(rows, start, start + self.per_page + 1)
        if not self._is_counted and len(ids) != min(self.count - start, self.per_page + 1):
            self._count_the_rows()
        found = rows.order_by().in_bulk(ids[: self.per_page])
        return Page([found[pk] for pk in ids if pk in found], number, self)

    def _count_the_rows(self) -> None:
        """In the middle of a poll, the rollups lag behind the jobs."""
        exact = Paginator(self.object_list, self.per_page)
        self.count, self.num_pages, self._is_counted = exact.count, exact.num_pages, True


class OpenEndedPages(Paginator):  # type: ignore[type-arg]
    """For rows that are slow to count. `count` reaches only one row past the page."""

    has_more = False

    def __init__(self, rows: Any, per_page: int, count: None = None) -> None:
        super().__init__(rows, per_page)
        self.count = MAX_ROWS

    def page(self, number: Any) -> "Page[Any]":
        number = self.validate_number(number)
        start = (number - 1) * self.per_page
        rows = self.object_list[start : start + self.per_page + 1]
        if start and not rows:
            raise EmptyPage(self.error_messages["no_results"])
        self.count, self.has_more = start + len(rows), len(rows) > self.per_page
        self.num_pages = number + self.has_more
        return Page(rows[: self.per_page], number, self)

    def get_page(self, number: Any) -> "Page[Any]":
        try:
            return self.page(number)
        except InvalidPage:
            return self.page(1)


def _ids(rows: Any, start: int, stop: int) -> list[int]:
    """An index cannot have unknown values last in both directions, so they are asked for apart."""
    ids = rows.values_list("pk", flat=True)
    first, *ties = rows.query.order_by or [None]
    if not (isinstance(first, OrderBy) and first.nulls_last):
        return list(ids[start:stop])
    known = ids.filter(IsNull(first.expression, False))
    known = known.order_by(OrderBy(first.expression, first.descending), *ties)
    found = list(known[start:stop])
    if wanted := stop - start - len(found):
        skipped = 0 if found else max(start - known.count(), 0)
        found += ids.filter(IsNull(first.expression, True)).order_by(*ties)[skipped:][:wanted]
    return found


class ApiPaging(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1_000

    def get_page_size(self, request: Request) -> int:
        asked = request.query_params.get(self.page_size_query_param) or self.page_size
        try:
            return IntegerField(min_value=1, max_value=self.max_page_size).run_validation(asked)  # type: ignore[no-any-return]
        except ValidationError as error:
            raise ValidationError({self.page_size_query_param: error.detail}) from None

    def paginate_queryset(  # type: ignore[override]
        self, queryset: QuerySet[Any], request: Request, view: APIView | None = None
    ) -> list[Any] | None:
        count = None
        filters = getattr(view, "filterset_class", None)
        if filters and getattr(view, "action", None) == "list":
            count = filters(request.query_params, queryset, request=request).exact_count()
        self.django_paginator_class = lambda rows, size: Pages(rows, size, count)  # type: ignore[assignment]
        return super().paginate_queryset(queryset, request, view)


class OpenEndedApiPaging(ApiPaging):
    """`count` is null on all but the last page."""

    django_paginator_class = OpenEndedPages
    last_page_strings = ()
    paginate_queryset = PageNumberPagination.paginate_queryset

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        if response.data["next"]:
            response.data["count"] = None
        return response

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        described = super().get_paginated_response_schema(schema)
        described["properties"]["count"]["nullable"] = True
        return described
