"""Finds the queues in `panda_queueconfig.json` and their records in CRIC's JSON."""

from typing import Any

from django.core.exceptions import ValidationError

Json = dict[str, Any]

NEEDED_SECTIONS = (
    "submitter",
    "monitor",
    "workerMaker",
    "messenger",
    "preparator",
    "stager",
    "sweeper",
)
PLUGIN_SECTIONS = (*NEEDED_SECTIONS, "throttler", "zipper", "extractor", "aux_preparator")


def queue_entries(config: Any, skipped: list[str]) -> dict[str, Json]:
    """Each queue with its template merged in. Reasons for leaving one out go to `skipped`."""
    if (
        not isinstance(config, dict)
        or not config
        or not all(isinstance(e, dict) for e in config.values())
    ):
        raise ValidationError(
            "A queue configuration is a JSON object with an object for each queue."
        )
    templates = {
        name: entry
        for name, entry in config.items()
        if entry.get("isTemplateQueue") is True or name.endswith("_TEMPLATE")
    }
    queues = {}
    for name, entry in config.items():
        if name in templates:
            continue
        base = entry.get("templateQueueName")
        if base and str(base) not in templates:
            skipped.append(f"{name}: there is no template named {base}")
            continue
        merged = _merge(templates[str(base)] if base else {}, entry)
        if lacking := [section for section in NEEDED_SECTIONS if section not in merged]:
            skipped.append(f"{name}: Harvester would not load it without {', '.join(lacking)}")
        else:
            queues[name] = merged
    return queues


def cric_records(content: Any) -> dict[str, Json]:
    """By `panda_resource`, and by nickname. `content` is an export, or one bare record."""
    if isinstance(content, dict) and isinstance(content.get("nickname"), str):
        content = {content["nickname"]: content}
    records = {
        name: record
        for name, record in (content.items() if isinstance(content, dict) else ())
        if isinstance(record, dict)
        and record.get("nickname") == name
        and record.get("panda_resource")
    }
    if not records:
        raise ValidationError("The CRIC file has no record with a nickname and a panda_resource.")
    return records | {str(record["panda_resource"]): record for record in records.values()}


def section(entry: Json, name: str) -> Json:
    content = entry.get(name) or {}
    if not isinstance(content, dict):
        raise ValidationError(f"{name} must be a JSON object.")
    return content


def items(entry: Json, name: str, kind: type) -> list[Any]:
    content = entry.get(name) or []
    if not isinstance(content, list) or not all(isinstance(item, kind) for item in content):
        raise ValidationError(f"{name} must be a list of {'objects' if kind is dict else 'names'}.")
    return content


def _merge(template: Json, own: Json) -> Json:
    merged = template | own
    for name in ("common", *PLUGIN_SECTIONS):
        if isinstance(template.get(name), dict) and isinstance(own.get(name), dict):
            merged[name] = template[name] | own[name]
    common = merged.get("common")
    for name in PLUGIN_SECTIONS:
        if isinstance(merged.get(name), dict) and isinstance(common, dict):
            merged[name] = common | merged[name]
    return merged
