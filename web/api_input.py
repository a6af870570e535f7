"""The API takes what its OpenAPI schema lists, and refuses the rest."""

import json
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.parsers import JSONParser
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.utils.json import strict_constant

from web.strict import CSRF_FIELD, unused_parameters

# drf-spectacular loads its extensions at their first use, and fails if two threads do that at once.
_describing = threading.Lock()


@dataclass(frozen=True)
class Operation:
    parameters: frozenset[str]
    repeatable: frozenset[str]
    takes_body: bool


class UsesAllInput(BasePermission):
    """A view declares its parameters with a filter set or `extend_schema`.

    This is a permission because those run for every view, once its user is known.
    """

    def has_permission(self, request: Request, view: Any) -> bool:
        method = "GET" if request.method == "HEAD" else str(request.method)
        if method == "OPTIONS" or not hasattr(view, method.lower()) or not request.resolver_match:
            return True
        with _describing:
            operation = _operation(request.resolver_match.func, method)
        given = request.query_params.copy()
        given.pop("format", None)  # Django REST framework has checked it
        if faults := unused_parameters(given, operation.parameters, operation.repeatable):
            raise ValidationError(faults)
        if not operation.takes_body and request.data:
            sent = request.data if isinstance(request.data, dict) else ["body"]
            if names := [name for name in sent if name != CSRF_FIELD]:
                raise ValidationError({name: ["This request takes no body."] for name in names})
        return True


@cache
def _operation(callback: Callable[..., Any], method: str) -> Operation:
    # These import the framework's views, which import this module through the settings.
    from drf_spectacular.generators import SchemaGenerator
    from drf_spectacular.plumbing import ComponentRegistry

    generator = SchemaGenerator()  # type: ignore[no-untyped-call]  # the view's schema dies with it
    view = generator.create_view(callback, method)  # type: ignore[no-untyped-call]
    view.kwargs = {}
    listed = view.schema and view.schema.get_operation("/", "/", "", method, ComponentRegistry())
    described = listed or {}
    query = {p["name"]: p["schema"] for p in described.get("parameters", ()) if p["in"] == "query"}
    lists = (name for name, schema in query.items() if schema.get("type") == "array")
    return Operation(frozenset(query), frozenset(lists), "requestBody" in described)


class JsonParser(JSONParser):
    """Refuses a key that is given twice, of which the last would win."""

    def parse(self, stream: IO[Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return json.load(stream, object_pairs_hook=_once_each, parse_constant=strict_constant)
        except (ValueError, RecursionError) as error:
            raise ParseError(f"JSON parse error - {error}") from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, times in Counter(name for name, _ in pairs).items():
        if times > 1:
            raise ValueError(f"{name!a} is given more than once")
    return dict(pairs)
