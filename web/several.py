"""Filters that take several values, typed with commas or given as a repeated parameter."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import django_filters
from django import forms
from django.db.models import Lookup, Q, QuerySet, Value
from django.db.models.functions import Lower
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from drf_spectacular.utils import extend_schema_field

from web.templatetags.web import NO_LABEL

MAX_VALUES = 100
MAX_LENGTH = 2_000
NAMES_HELP = "Separate names with commas. * stands for any text, and ? for one character."

Rows = QuerySet[Any]


def _array_of(kind: str) -> Any:
    return extend_schema_field({"type": "array", "items": {"type": kind}})


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


class ListInput(forms.TextInput):
    allow_multiple_selected = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        given = data.getlist(name) if hasattr(data, "getlist") else [data.get(name)]
        return [str(text) for text in given if text not in (None, "")]

    def format_value(self, value: Any) -> str | None:
        return ", ".join(value or ()) or None


class ListField(forms.Field):
    """Each value is cleaned by `item`."""

    widget = ListInput
    splits = True

    def __init__(self, *, item: forms.Field, **kwargs: Any) -> None:
        self.item = item
        super().__init__(**kwargs)

    def to_python(self, value: Any) -> list[Any]:
        given = list(value or ())
        parts = [part for text in given for part in _split(text)]
        if len(parts) > MAX_VALUES:
            raise forms.ValidationError(f"Give at most {MAX_VALUES} values.")
        return [self.item.clean(t) for t in (parts if self.splits else given) if t.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


class _NumberOrNoneField(forms.IntegerField):
    def clean(self, value: Any) -> int | None:
        return None if value == NO_LABEL else super().clean(value)


@_array_of("integer")
class NumbersFilter(django_filters.Filter):  # type: ignore[misc]
    """Numbers, or `NO_LABEL` for rows that have none."""

    field_class = ListField

    def __init__(self, *, limit: int, **kwargs: Any) -> None:
        super().__init__(item=_NumberOrNoneField(min_value=-limit, max_value=limit), **kwargs)

    def filter(self, qs: Rows, value: list[int | None]) -> Rows:
        if not value:
            return qs
        wanted = Q(**{f"{self.field_name}__in": value})
        return qs.filter(wanted | Q(**{self.field_name: None}) if None in value else wanted)


@_array_of("string")
class TextsFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = ListField


def takes_several(which: django_filters.Filter) -> bool:
    return issubclass(which.field_class, ListField)


class ChoicesInput(ListInput):
    """Looks like a select, and opens a list of boxes to tick."""

    def __init__(self, choices: list[tuple[str, str]]) -> None:
        super().__init__()
        self.choices = choices

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        chosen = {part for text in value or () for part in _split(text)}
        boxes = format_html_join(
            "",
            '<label class="dropdown-item"><input class="form-check-input me-2" type="checkbox"'
            ' name="{}" value="{}"{}>{}</label>',
            ((name, key, " checked" * (key in chosen), words) for key, words in self.choices),
        )
        return format_html(
            '<div class="dropdown"><button type="button" class="form-select text-start text-truncate"'  # noqa: E501
            ' id="{}" data-bs-toggle="dropdown" data-bs-auto-close="outside">{}</button>'
            '<div class="dropdown-menu">{}<button class="btn btn-primary mx-3 mt-1">Apply</button>'
            "</div></div>",
            (attrs or {}).get("id", ""),
            ", ".join(words for key, words in self.choices if key in chosen) or "Any",
            boxes,
        )


class ChoicesFilter(TextsFilter):
    def __init__(self, *args: Any, choices: list[tuple[str, str]], **kwargs: Any) -> None:
        kwargs.setdefault("help_text", f"Any of {', '.join(key for key, _ in choices)}.")
        item, widget = forms.ChoiceField(choices=choices), ChoicesInput(choices)
        super().__init__(*args, item=item, widget=widget, lookup_expr="in", **kwargs)


class _NamesField(ListField):
    widget = ListInput({"title": NAMES_HELP, "placeholder": "name or prefix*"})  # type: ignore[assignment]
    splits = False  # only the filter can tell whether a comma is part of a name


class NamesFilter(TextsFilter):
    """Names, patterns, or `NO_LABEL` for rows that have none.

    Text that is the name of something means that thing alone, whatever characters it has, so a
    link to a name always opens its rows.
    """

    field_class = _NamesField

    def __init__(self, *args: Any, spelling: Callable[[str], str] = str, **kwargs: Any) -> None:
        self.spelling = spelling
        kwargs.setdefault("help_text", NAMES_HELP)
        super().__init__(*args, item=forms.CharField(max_length=MAX_LENGTH), **kwargs)

    def names(self) -> Rows | None:
        """A small table that has every name in a column like ours, if there is one."""
        return None

    def filter(self, qs: Rows, value: list[str]) -> Rows:
        if not value:
            return qs
        wanted = Q(pk__in=[])
        for part in self._parts(value, qs.model._default_manager.all()):
            wanted |= part
        return qs.filter(wanted)

    def _parts(self, texts: list[str], rows: Rows) -> Iterator[Q]:
        column, listed = self.field_name, self.names()
        known = rows if listed is None else listed
        for text in texts:
            is_name = not re.search(r"[,*?]", text) or known.filter(**{column: text}).exists()
            for part in [text] if is_name else _split(text):
                if part == NO_LABEL:
                    yield Q(**{f"{column}__isnull": True})
                elif is_name or not re.search(r"[*?]", part):
                    yield Q(**{column: self.spelling(part)})
                elif listed is not None:  # the database can then use the large table's index
                    names = known.filter(_Like.of(column, part)).values_list(column, flat=True)
                    yield Q(**{f"{column}__in": list(names.order_by().distinct())})
                else:
                    yield Q(_Like.of(column, part))


class _Like(Lookup):
    """Unlike a regular expression, a pattern for LIKE cannot be made to take for ever."""

    @classmethod
    def of(cls, column: str, pattern: str) -> "_Like":
        literal = re.sub(r"[!%_]", r"!\g<0>", pattern)
        return cls(Lower(column), Lower(Value(literal.replace("*", "%").replace("?", "_"))))

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        text, text_values = self.process_lhs(compiler, connection)
        pattern, pattern_values = self.process_rhs(compiler, connection)
        return f"{text} LIKE {pattern} ESCAPE '!'", (*text_values, *pattern_values)
