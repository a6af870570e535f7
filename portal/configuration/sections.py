"""The kinds of object that the file holds. Their settings are their models' editable fields."""

from dataclasses import dataclass
from typing import Any

from checklists.models import Checklist
from pools.models import Pool
from portal.configuration import document
from portal.configuration.values import plain
from problems.models import Thresholds
from queues.models import (
    ComputeElement,
    Credential,
    Queue,
    ResourceType,
    Site,
    SiteFamily,
    SubmitTemplate,
)
from throttling.models import Downtime, Policy
from throttling.rules import policies
from web.edits.editing import edit
from web.edits.wholes import PARTS, Content, settings_of

FORMAT = 1
_PAUSE = "A pause is set on the portal's pages, and no file ends it."
LEFT_OUT: dict[Any, dict[str, str]] = {
    Pool: {
        "token": "A secret is set under Settings.",
        "polling": "This switch is set under Settings, and no file flips it.",
    },
    Credential: {"client_secret": "A secret is set under Settings."},
    ComputeElement: {"paused_until": _PAUSE, "pause_reason": _PAUSE},
    Queue: {"paused_until": _PAUSE, "pause_reason": _PAUSE},
}


def fields_of(model: Any, *but: str) -> dict[str, Any]:
    skipped = {*but, *LEFT_OUT.get(model, ())}
    return {field.name: field for field in settings_of(model) if field.name not in skipped}


def _settings(row: Any, fields: dict[str, Any]) -> Content:
    return {name: plain(getattr(row, name)) for name in fields}


def _relations(fields: dict[str, Any]) -> list[str]:
    return [name for name, field in fields.items() if field.is_relation]


@dataclass(frozen=True)
class Section:
    key: str
    model: Any
    parts_key: str = ""
    ordered: bool = False  # the order of its objects, or of their parts, has a meaning

    @property
    def fields(self) -> dict[str, Any]:
        return fields_of(self.model, "name")

    @property
    def part_key(self) -> Any:
        parts = PARTS[self.model]
        return parts.model._meta.get_field(parts.key)

    @property
    def part_fields(self) -> dict[str, Any]:
        parts = PARTS[self.model]
        return fields_of(parts.model, parts.whole, self.part_key.name)

    def rows(self) -> dict[str, Any]:
        if self.model is Thresholds:
            return {"": Thresholds.get()}
        rows = self.model.objects.prefetch_related(*_relations(self.fields))
        if not self.ordered or self.parts_key:
            rows = sorted(rows, key=lambda row: row.name)  # databases differ in how they sort
        return {row.name: row for row in rows}

    def parts(self, row: Any) -> dict[str, Any]:
        parts, key = PARTS[self.model], self.part_key
        related = _relations(self.part_fields | {key.name: key})
        rows = parts.model.objects.filter(**{parts.whole: row}).prefetch_related(*related)
        named = {plain(getattr(part, key.name)): part for part in rows}
        return named if self.ordered else dict(sorted(named.items()))

    def content(self, row: Any) -> Content:
        if self.model is Policy:
            return {k: v for k, v in policies.content_of(row).items() if k != "name"}
        content = _settings(row, self.fields)
        if self.parts_key:
            content[self.parts_key] = {
                name: _settings(part, self.part_fields) for name, part in self.parts(row).items()
            }
        return content


SECTIONS = (  # each refers only to those before it
    Section("pools", Pool),
    Section("sites", Site),
    Section("families", SiteFamily),
    Section("credentials", Credential),
    Section("templates", SubmitTemplate),
    Section("resource_types", ResourceType, ordered=True),
    Section("ces", ComputeElement),
    Section("queues", Queue, "ces"),
    Section("policies", Policy),
    Section("downtimes", Downtime),
    Section("checklists", Checklist, "entries", ordered=True),
    Section("thresholds", Thresholds),
)

VIEW_PERMISSIONS = [f"{s.model._meta.app_label}.view_{s.model._meta.model_name}" for s in SECTIONS]

Snapshot = dict[str, dict[str, Content]]


def snapshot() -> Snapshot:
    """The settings of every object, by section and name."""
    return {s.key: {name: s.content(row) for name, row in s.rows().items()} for s in SECTIONS}


def export() -> str:
    with edit():  # so that it shows no half of another edit
        content: dict[str, Any] = dict(snapshot())
    in_use = {queue["pool"] for queue in content["queues"].values()}
    content["pools"] = {name: pool for name, pool in content["pools"].items() if name in in_use}
    content["thresholds"] = content["thresholds"][""]
    content |= {s.key: list(content[s.key]) for s in SECTIONS if not s.fields}
    return document.write({"format": FORMAT, **content})
