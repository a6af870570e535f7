from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.views import APIView


def paginator(rows: Any, per_page: int, count: int | None) -> "Paginator[Any]":
    pages = Paginator(rows, per_page)
    if count is not None:
        pages.count = count
    return pages


class ApiPaging(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1_000

    def paginate_queryset(  # type: ignore[override]
        self, queryset: QuerySet[Any], request: Request, view: APIView | None = None
    ) -> list[Any] | None:
        count = None
        if filters := getattr(view, "filterset_class", None):
            count = filters(request.query_params, queryset, request=request).exact_count()
        self.django_paginator_class = lambda rows, size: paginator(rows, size, count)  # type: ignore[assignment]
        return super().paginate_queryset(queryset, request, view)
