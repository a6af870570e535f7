"""Applies a file, all or nothing. What the file does not mention stays as it is."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, PermissionDenied, ValidationError
from django.db.models import ProtectedError

from checklists.serializers import MAX_ENTRIES
from pools.models import Pool
from portal.configuration import changes, document, values
from portal.configuration.document import Node
from portal.configuration.sections import (
    FORMAT,
    LEFT_OUT,
    SECTIONS,
    Section,
    Snapshot,
    fields_of,
    snapshot,
)
from problems.models import Thresholds
from queues.models import Credential, Queue, ResourceType, Switch
from throttling.models import Policy, Rule
from throttling.rules import policies
from web.edits.editing import edit, rehearsal, update
from web.edits.versions import newest_first, record
from web.edits.wholes import PARTS, Content, own_content

REASON = "Applied from a configuration file"
MAX_FAULTS = 20


@dataclass(frozen=True)
class Outcome:
    dry_run: bool
    changes: list[changes.Change]
    notes: list[str]

    def __str__(self) -> str:
        actions = [change.action for change in self.changes]
        added, changed, deleted = map(actions.count, ("add", "change", "delete"))
        counts = f"{added:,} added, {changed:,} changed, {deleted:,} deleted"
        summary = f"{'Dry run, so nothing is saved' if self.dry_run else 'Applied'}: {counts}."
        lines = [*map(str, self.changes), *(f"! {note}" for note in self.notes)]
        return "\n".join([*lines, summary if actions else "Nothing to change."])


def apply(
    text: str, user: Any = None, dry_run: bool = False, delete: bool = False, resume: bool = False
) -> Outcome:
    """A command has no `user`, and may do everything."""
    given = _sections_in(document.read(text))
    with rehearsal() if dry_run else edit():
        before = snapshot()
        run = _Run(user, resume)
        if delete:
            run.choose_deletions(given)
        for section, node in given.items():
            run.store_section(section, node)
        for section in reversed(given):
            run.delete_from(section, given[section])
        after = snapshot()
        notes = [*run.notes, *_consequences(before, after)]
        return Outcome(dry_run, list(changes.between(before, after)), notes)


def _sections_in(root: Node) -> dict[Section, Node]:
    nodes = _known_keys(root, ["format", *(section.key for section in SECTIONS)])
    if "format" in nodes and nodes["format"].text() != str(FORMAT):
        raise nodes["format"].fault(f"This portal reads format {FORMAT}.")
    # A heading with nothing under it is no request to delete everything of its kind.
    return {s: nodes[s.key] for s in SECTIONS if s.key in nodes and not nodes[s.key].is_null}


def _known_keys(node: Node, known: Collection[str], model: Any = None) -> dict[str, Node]:
    nodes = node.mapping()
    for key in (key for key in nodes if key not in known):
        choices = f" Choose from {', '.join(known)}." if known else ""
        unknown = f"There is no such setting.{values.suggestion(key, known) or choices}"
        raise nodes[key].fault(LEFT_OUT.get(model, {}).get(key, unknown))
    return nodes


@contextmanager
def _placed(node: Node) -> Iterator[None]:
    """Gives a model's refusal its place in the file."""
    try:
        yield
    except ValidationError as error:
        nodes = node.mapping()
        raise ValidationError(
            [
                nodes[name].place(message)
                if name in nodes
                else node.place(message if name == NON_FIELD_ERRORS else f"{name}: {message}")
                for name, errors in error.update_error_dict({}).items()
                for message in ValidationError(errors).messages
            ]
        ) from None
    except PermissionDenied as error:
        raise PermissionDenied(node.place(str(error))) from None


class _Run:
    def __init__(self, user: Any, resume: bool) -> None:
        self.user, self.resume = user, resume
        self.notes: list[str] = []
        self.doomed: dict[Any, list[str]] = {}  # names, by model
        self.served: dict[str, Node] = {}  # where a policy names each queue

    def choose_deletions(self, given: dict[Section, Node]) -> None:
        """Never a pool, whose jobs would go with it."""
        for section, node in given.items():
            if section.model not in (Pool, Thresholds):
                named = node.by_name()
                self.doomed[section.model] = [name for name in section.rows() if name not in named]

    def store_section(self, section: Section, node: Node) -> None:
        """Reports the faults of all its objects. Later sections would only repeat them."""
        named = {"": node} if section.model is Thresholds else node.by_name()
        stored, faults = section.rows(), []
        for name, settings in named.items():
            try:
                with edit():
                    row = stored.get(name) or self._new(section.model, name, settings)
                    store = self._store_policy if section.model is Policy else self._store
                    store(section, row, settings)
            except ValidationError as error:
                faults += error.messages
            if len(faults) >= MAX_FAULTS:
                break
        if faults:
            raise ValidationError(faults)
        if section.model is ResourceType:
            self._break_ties(list(named), node)

    def delete_from(self, section: Section, node: Node) -> None:
        for row in section.rows().values():
            if getattr(row, "name", "") not in self.doomed.get(section.model, ()):
                continue
            with _placed(Node({}, node.line, path=node.path)):
                self._require("delete", row)
                row._change_reason = REASON
                try:
                    policies.delete(row, self.user) if isinstance(row, Policy) else row.delete()
                except ProtectedError as error:
                    user = min(map(str, error.protected_objects))
                    raise ValidationError(
                        f"{row} is not listed, but cannot be deleted: {user} still needs it."
                    ) from None

    def _new(self, model: Any, name: str, node: Node) -> Any:
        field = model._meta.get_field("name")
        return model(name=values.parse(field, Node(name, node.line, path=node.path)))

    def _store(self, section: Section, row: Any, node: Node) -> None:
        known = [*section.fields, *filter(None, [section.parts_key])]
        nodes = _known_keys(node, known, section.model)
        wanted = self._changed(row, section.fields, nodes)
        if isinstance(row, Pool) and row.pk and wanted:  # its token must not go elsewhere
            self.notes.append(f"Pool {row} exists, so it keeps its own {', '.join(wanted)}.")
            return
        if "mode" in wanted and not self.resume and _was_paused_by_hand(row):
            self.notes.append(
                f"Queue {row} stays in paused mode, which was not set by a file. "
                f"Apply with “resume” to make it {wanted.pop('mode')}."
            )
        is_saved = bool(wanted or row.pk is None)
        if is_saved:
            with _placed(node):
                self._require("change" if row.pk else "add", row)
                row._change_reason = REASON
                update(row, wanted)
        parts = nodes.get(section.parts_key)
        if parts and self._store_parts(section, row, parts) and not is_saved:
            with _placed(node):
                self._require("change", row)
                record(row, REASON)

    def _store_parts(self, section: Section, row: Any, node: Node) -> bool:
        """They become exactly those that are listed. Says whether that changed anything."""
        parts, key, fields = PARTS[section.model], section.part_key, section.part_fields
        named, stored = node.by_name(), section.parts(row)
        if len(named) > MAX_ENTRIES:
            raise node.fault(f"There can be {MAX_ENTRIES} at most.")
        in_order = iter(stored)  # parts are ordered by id, so one that moves is made anew
        kept = set(takewhile(lambda name: name in in_order, named) if section.ordered else named)
        gone = [part for name, part in stored.items() if name not in kept]
        for part in gone:
            part._change_reason = REASON
            part.delete()
        changed = bool(gone)
        for name, settings in named.items():
            part = stored.get(name) or parts.model(**{parts.whole: row})
            part = part if name in kept else parts.model(**own_content(part))
            part._change_reason = REASON
            nodes = _known_keys(settings, fields)
            nodes[key.name] = Node(name, settings.line, path=settings.path)
            wanted = self._changed(part, fields | {key.name: key}, nodes)
            with _placed(settings):
                changed |= bool(update(part, wanted))
        return changed

    def _store_policy(self, section: Section, policy: Policy, node: Node) -> None:
        nodes = _known_keys(node, [*section.fields, "rules", "queues"])
        new = {"name": policy.name, "logic": policy.logic, "rules": [], "queues": []}
        stored = policies.content_of(policy) if policy.pk else new
        content = stored | self._changed(policy, section.fields, nodes)
        if "rules" in nodes:
            content["rules"] = [self._rule(rule) for rule in nodes["rules"].items()]
        if "queues" in nodes:
            named = nodes["queues"].by_name()
            for name, place in named.items():
                _known_keys(place, ())
                self._row_named(Queue, Node(name, place.line, path=place.path))
                if (first := self.served.setdefault(name, place)) is not place:
                    raise place.fault(f"Line {first.line} gives this queue its one policy.")
            content["queues"] = sorted(named)
        if content != stored or policy.pk is None:
            with _placed(node):
                self._require("change" if policy.pk else "add", policy)
                policies.store(policy, content, self.user, REASON.lower())

    def _rule(self, node: Node) -> Content:
        fields, rule = fields_of(Rule, "policy"), Rule()
        vars(rule).update(self._changed(rule, fields, _known_keys(node, fields)))
        with _placed(node):
            rule.full_clean(exclude=["policy"])
        return {name: getattr(rule, name) for name in fields}

    def _break_ties(self, names: list[str], node: Node) -> None:
        """Of resource types with one `order`, the oldest comes first. Makes that the file's."""
        types = ResourceType.objects.in_bulk(names, field_name="name")
        ranked = sorted((types[name] for name in names), key=lambda row: row.order)
        for _, tied in groupby(ranked, lambda row: row.order):
            newest = 0
            for row in tied:
                if row.pk < newest:
                    with _placed(node.by_name()[row.name]):
                        self._require("change", row)
                        row._change_reason = REASON  # type: ignore[attr-defined]
                        row.delete()
                        row.save()
                newest = row.pk

    def _changed(self, row: Any, fields: dict[str, Any], nodes: dict[str, Node]) -> Content:
        """The given values that the row does not have, as `update` takes them."""
        wanted = {}
        for name, field in ((name, fields[name]) for name in nodes if name in fields):
            node = nodes[name]
            if field.is_relation:
                value = None if node.is_null else self._row_named(field.related_model, node).pk
            else:
                value = values.parse(field, node)
            if values.plain(value) != values.plain(getattr(row, field.attname)):
                wanted[field.attname] = value
        return wanted

    def _row_named(self, model: Any, node: Node) -> Any:
        name, noun = values.parse(model._meta.get_field("name"), node), model._meta.verbose_name
        if name in self.doomed.get(model, ()):
            raise node.fault(f"The file does not list the {noun} {name}, so it would be deleted.")
        if row := model.objects.filter(name=name).first():
            return row
        hint = values.suggestion(name, model.objects.values_list("name", flat=True))
        raise node.fault(f"There is no {noun} named {name}, in the file or the portal.{hint}")

    def _require(self, action: str, row: Any) -> None:
        """What the admin asks for. Saving a row asks `queues.sending` by itself."""
        meta = row._meta
        if self.user and not self.user.has_perm(f"{meta.app_label}.{action}_{meta.model_name}"):
            raise PermissionDenied(f"You may not {action} {meta.verbose_name_plural}.")


def _was_paused_by_hand(row: Any) -> bool:
    if not isinstance(row, Queue) or row.pk is None or row.mode != Queue.Mode.PAUSED:
        return False
    versions = newest_first(row).values_list("mode", "history_change_reason")
    reasons = [reason for _, reason in takewhile(lambda v: v[0] == Queue.Mode.PAUSED, versions)]
    return reasons[-1:] != [REASON]


def _consequences(before: Snapshot, after: Snapshot) -> Iterator[str]:
    """What is easy to overlook among many changes."""
    had, has = ({q for p in s["policies"].values() for q in p["queues"]} for s in (before, after))
    when = "" if Switch.get().submitting else " once submission is switched on"
    for name, queue in after["queues"].items():
        if queue["mode"] == Queue.Mode.ACTIVE != before["queues"].get(name, {}).get("mode"):
            yield f"Queue {name} becomes active, and may submit workers{when}."
        if name in had - has:
            yield f"Queue {name} no longer has a policy."
    for credential in Credential.objects.filter(client_secret=""):
        if credential.is_fetched:
            yield f"Credential {credential} needs its client secret. Set it under Settings."
