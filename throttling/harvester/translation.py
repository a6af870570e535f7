"""Harvester's settings in the portal's terms. The importer and `what_if` both come here."""

import re
from typing import Any

from django.core.exceptions import ValidationError

from queues.models import ComputeElement
from queues.models.queue import default_site
from queues.sizing import HARVESTER_NAMES, SUMS, JobNeeds, core_factor
from throttling.harvester.entries import Json, items, section
from throttling.policies import Content, validate_rules

LIMITS = {
    "maxWorkers": "max_workers",
    "maxNewWorkersPerCycle": "max_new_per_cycle",
    "nQueueLimitWorker": "max_waiting",
    "nQueueLimitWorkerMax": "max_waiting",
    "nQueueLimitWorkerRatio": "waiting_percent",
    "nQueueLimitWorkerMin": "min_waiting",
}
FAMILY_GROUPS = {
    "rulesForSiteFamilySubmitted": "submitted",
    "rulesForSiteFamilyRunning": "running",
    "rulesForSiteFamilySubmittedRunning": "both",
}
PATHS = {
    "executableFile": "executable_file",
    "x509UserProxy": "x509_user_proxy",
    "logDir": "log_dir",
}
TYPE_BOUNDS = {
    "mincore": "min_cores",
    "maxcore": "max_cores",
    "minrampercore": "min_mb_per_core",
    "maxrampercore": "max_mb_per_core",
}
_CRIC_SWITCHES = ("useCRICGridCE", "useAtlasGridCE")
_PORTS = {"htcondor-ce": 9619, "arc-ce": 443, "cream-ce": 8443}
UNDERSTOOD = {
    "": {
        *LIMITS,
        *("siteName", "siteFamily", "queueStatus", "mapType", "prodSourceLabel", "common"),
        *("prodSourceLabelRandomWeightsPermille", "templateQueueName", "isTemplateQueue"),
    },
    "submitter": {
        *PATHS,
        *_CRIC_SWITCHES,
        *("nCoreFactor", "nCorePerNode", "nNode", "computingElements", "ceEndpoint", "ceHostname"),
        *(
            "ceQueueName",
            "condorSchedd",
            "useCRIC",
            "useAtlasCRIC",
            "useAtlasAGIS",
            "name",
            "module",
        ),
    },
    "workerMaker": {"jobAttributesToUse", "name", "module"},
    "monitor": {"heldTimeout", "name", "module"},
    "throttler": {*FAMILY_GROUPS, "rulesForMissed", "logicType", "name", "module"},
}


def site_and_family(name: str, entry: Json) -> tuple[str, str]:
    return str(entry.get("siteName") or default_site(name)), str(
        entry.get("siteFamily") or default_site(name)
    )


def is_offline(entry: Json, record: Json) -> bool:
    closed = str(record.get("status")).lower() in ("offline", "standby", "maintenance")
    return closed or str(entry.get("queueStatus")).lower() == "offline"


def queue_fields(entry: Json) -> Json:
    submitter = section(entry, "submitter")
    fields: Json = dict.fromkeys(LIMITS.values())
    for key, name in LIMITS.items():
        if type(limit := entry.get(key)) is int:
            fields[name] = max(limit if fields[name] is None else min(limit, fields[name]), 0)
    fields |= {
        "demand": "keep-waiting" if entry.get("mapType") == "NoJob" else "follow-jobs",
        "core_factor": factor_setting(submitter.get("nCoreFactor")),
        "label_weights": section(entry, "prodSourceLabelRandomWeightsPermille"),
        "source_label": _plain(entry.get("prodSourceLabel")),
        "cores_per_node": _number(submitter, "nCorePerNode") or None,
        "nodes": _number(submitter, "nNode") or None,
    }
    if held := _number(section(entry, "monitor"), "heldTimeout"):
        fields["held_timeout_minutes"] = -(-held // 60)
    given = {name: submitter.get(key) for key, name in PATHS.items()}
    given["schedd"] = next(iter(_as_list(submitter.get("condorSchedd"))), None)
    # Where Harvester fills in a host name, what the operator sets here stands.
    return fields | {
        name: text for name, text in given.items() if isinstance(text, str) and "$" not in text
    }


def factor_setting(setting: Any) -> Any:
    """With whatever is unusable turned into 1."""
    if not isinstance(setting, dict):
        return core_factor(setting, True, None, None)
    return {
        job_type: {name: core_factor(setting, True, job_type, name) for name in row}
        for job_type, row in setting.items()
        if isinstance(row, dict)
    } or 1


def sums_used(listed: list[str] | None, params: Json) -> str:
    names = [HARVESTER_NAMES[name] for name in SUMS]
    switched = [name for name in names[1:] if params.get(f"job_{name.lower()}") is True]
    return ", ".join(name for name in names if listed is None or name in listed or name in switched)


def catalogue_fields(record: Json) -> Json:
    flags = str(record.get("catchall") or "")
    cores = _number(record, "corecount")
    per_core = any(flag.strip().startswith("per_core_attr") for flag in flags.split(","))
    scale = cores if per_core and cores else 1
    memory, disk = _number(record, "maxrss"), _number(record, "maxwdir")
    return {
        "cores": cores,
        "memory_mb": memory and memory * scale,
        "disk_mb": disk and disk * scale if "maxwdir" in record else 1,
        "wall_seconds": _number(record, "maxtime") if "maxtime" in record else 1,
        "unified": record.get("capability") == "ucore",
        "type": _plain(record.get("type")),
        "use_max_ram": "useMaxRam" in flags,
    }


def pilot_fields(record: Json) -> Json:
    params, prefix = section(record, "params"), "jdl.plusattr."
    return {
        "pilot_version": _plain(record.get("pilot_version")),
        "python_version": _plain(record.get("python_version")),
        "panda_site": _plain(record.get("panda_site")),
        "gpu": str(record.get("resource_type")).lower() == "gpu",
        "pilot_url": _plain(params.get("pilot_url")),
        "pilot_args": _plain(params.get("pilot_args")),
        "custom_attributes": {
            k.removeprefix(prefix): _plain(v) for k, v in params.items() if k.startswith(prefix)
        },
    }


def compute_elements(entry: Json, record: Json) -> dict[str, Json]:
    """By endpoint: the CE's fields, and `ce_queue_name`."""
    submitter = section(entry, "submitter")
    found: dict[str, Json] = {name: {} for name in items(submitter, "computingElements", str)}
    if any(submitter.get(switch) for switch in _CRIC_SWITCHES):
        for ce in items(record, "queues", dict):
            flavour, endpoint = str(ce.get("ce_flavour")).lower(), str(ce.get("ce_endpoint") or "")
            if (
                endpoint
                and flavour in ComputeElement.Flavour.values
                and str(ce.get("ce_state")).upper() == "ACTIVE"
            ):
                name = (
                    endpoint if re.search(r":\d+|/", endpoint) else f"{endpoint}:{_PORTS[flavour]}"
                )
                fields = {key: _plain(ce.get(f"ce_{key}")) for key in ("jobmanager", "version")}
                found[name] = fields | {
                    "flavour": flavour,
                    "ce_queue_name": _plain(ce.get("ce_queue_name")),
                }
        return found
    hosts, queues = (_as_list(submitter.get(key)) for key in ("ceHostname", "ceQueueName"))
    for at, endpoint in enumerate(_as_list(submitter.get("ceEndpoint")) or hosts):
        found[endpoint] = {
            "hostname": "".join(hosts[at : at + 1]),
            "ce_queue_name": "".join(queues[at : at + 1] or queues[:1]),
        }
    return found


def policy(entry: Json) -> Content | None:
    """A CE rule stops the whole queue, as it does in Harvester."""
    throttler = section(entry, "throttler")
    rules = [
        {
            "counts": "missed",
            "level": {"pq": "queue", "site": "site", "ce": "ce"}.get(
                str(rule.get("level")), str(rule.get("level"))
            ),
            "limit": _limit(rule, "maxMissed"),
            "window_minutes": _limit(rule, "timeWindow"),
            "stops_queue": rule.get("level") == "ce",
        }
        for rule in items(throttler, "rulesForMissed", dict)
    ]
    for group, counts in (
        FAMILY_GROUPS.items() if throttler.get("name") != "SimpleThrottler" else ()
    ):
        for rule in items(throttler, group, dict):
            limit = _limit(rule, "maxCores" if rule.get("level") == "cores" else "maxWorkers")
            rules.append(
                {
                    "counts": counts,
                    "level": str(rule.get("level")),
                    "limit": limit,
                    "window_minutes": None,
                    "stops_queue": False,
                }
            )
    content = {"logic": throttler.get("logicType", "OR"), "rules": rules}
    validate_rules(content)
    return content if rules else None


def resource_types(content: Any) -> list[Json]:
    """One that lacks a key is dropped, as in Harvester."""
    return [
        {"name": str(row["resource_name"]), "order": order}
        | {name: _number(row, key) for key, name in TYPE_BOUNDS.items()}
        for order, row in enumerate(items({"resource types": content}, "resource types", dict))
        if row.keys() >= {"resource_name", *TYPE_BOUNDS}
    ]


def job_needs(job: Json) -> JobNeeds:
    params = section(job, "jobParams")
    keys = "coreCount", "minRamCount", "maxDiskCount", "maxWalltime", "ioIntensity"
    cores, memory, disk, wall, io = (_number(params, key) for key in keys)
    label, resource_type = (
        None if v is None else str(v)
        for v in (params.get("prodSourceLabel"), job.get("resourceType"))
    )
    return JobNeeds(
        cores, memory, disk, wall, io, resource_type, label, "prodSourceLabel" in params
    )


def not_understood(entry: Json) -> list[str]:
    common = section(entry, "common")
    found = [key for key in entry if key not in UNDERSTOOD[""] and key not in UNDERSTOOD]
    found += [f"{key} (not a whole number)" for key in LIMITS if type(entry.get(key, 0)) is not int]
    for name, known in UNDERSTOOD.items():
        own = section(entry, name) if name else {}
        found += [f"{name}.{key}" for key in own if key not in known and key not in common]
    found += [
        f"common.{key}" for key in common if not any(key in keys for keys in UNDERSTOOD.values())
    ]
    submitter, throttler = section(entry, "submitter"), section(entry, "throttler")
    if submitter.get("name", "HTCondorSubmitter") != "HTCondorSubmitter":
        found.append(f"submitter {submitter['name']} (the portal submits to HTCondor)")
    if throttler.get("name") == "SimpleThrottler":
        found += [
            f"throttler.{key} (SimpleThrottler ignores it)"
            for key in FAMILY_GROUPS
            if key in throttler
        ]
    found += [
        f"submitter.{key} (holds a $)"
        for key in (*PATHS, "condorSchedd")
        if "$" in str(submitter.get(key))
    ]
    return list(dict.fromkeys(found))


def _number(source: Json, key: str) -> int | None:
    value = source.get(key)
    if value is None or value == "":
        return None
    if not re.fullmatch(r"\s*-?\d{1,18}(\.0*)?\s*", str(value)):
        raise ValidationError(f"{key} must be a whole number, not “{value}”.")
    return max(int(str(value).partition(".")[0]), 0)


def _limit(rule: Json, key: str) -> int:
    if (limit := _number(rule, key)) is None or str(rule[key]).strip().startswith("-"):
        raise ValidationError(f"A rule at level {rule.get('level')} needs a {key} of 0 or more.")
    return limit


def _plain(value: Any) -> str:
    return re.sub(r"""[;$~`]""", "", "" if value is None else str(value))


def _as_list(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
