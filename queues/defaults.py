"""The resource types, templates and pilot script that the portal comes with."""

import shutil
from pathlib import Path

from django.conf import settings

from queues.models import ResourceType, SubmitTemplate, Switch

SHIPPED = Path(__file__).with_name("shipped")
_MB_PER_CORE = {
    "_LOMEM": (None, 1000),
    "": (1001, 2000),
    "_HIMEM": (2001, 3000),
    "_VHIMEM": (3001, None),
}
_CORES = {"SCORE": (1, 1), "MCORE": (2, None)}


def add_shipped_defaults() -> None:
    """Once: a row's history shows that it has been there, even if it was deleted since."""
    Switch.get()
    if not ResourceType.history.exists():
        for order, (suffix, (least_mb, most_mb)) in enumerate(_MB_PER_CORE.items()):
            for prefix, (fewest, most) in _CORES.items():
                ResourceType(None, prefix + suffix, order, fewest, most, least_mb, most_mb).save()
    for file in sorted(SHIPPED.glob("*.sub")):
        if not SubmitTemplate.history.filter(name=file.stem).exists():
            SubmitTemplate.objects.create(name=file.stem, text=file.read_text())


def provide_pilot_directory() -> None:
    script = Path(settings.PORTAL_PILOT_DIR, "local-pilot.sh")
    if not script.exists():
        script.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SHIPPED / script.name, script)
        script.chmod(0o755)
