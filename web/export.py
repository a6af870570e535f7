"""Lists as CSV, streamed, with the API's field names."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.serializers import Serializer

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_response(
    rows: Iterable[Any], serializer: Serializer[Any], name: str
) -> StreamingHttpResponse:
    columns = _columns(serializer)
    records = (serializer.to_representation(row) for row in rows)
    header = [".".join(path) for path in columns]
    return csv_download(header, (_flat(record, columns) for record in records), name)


def csv_download(header: list[str], rows: Iterable[list[Any]], name: str) -> StreamingHttpResponse:
    response = StreamingHttpResponse(
        csv_lines(header, rows), content_type="text/csv; charset=utf-8"
    )
    response["Content-Disposition"] = content_disposition_header(True, f"{name}.csv") or ""
    return response


def csv_lines(header: list[str], rows: Iterable[list[Any]]) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(header)
    for row in rows:
        writer.writerow(map(cell, row))
        if buffer.tell() > 64_000:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def cell(value: Any) -> Any:
    """A spreadsheet would run text that looks like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return value


def _columns(serializer: Serializer[Any]) -> list[list[str]]:
    return [
        [name, *inner]
        for name, field in serializer.fields.items()
        for inner in (_columns(field) if isinstance(field, Serializer) else [[]])
    ]


def _flat(record: dict[str, Any], columns: list[list[str]]) -> list[Any]:
    cells = []
    for path in columns:
        value: Any = record
        for name in path:
            value = value and value[name]
        cells.append(value)
    return cells
