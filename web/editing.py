from typing import Any

from django.db import models


def update(row: models.Model, fields: dict[str, Any]) -> list[str]:
    """Validates and saves only a change, so that a history holds no other. Names the changes."""
    changed = [
        name for name, value in fields.items() if row.pk is None or getattr(row, name) != value
    ]
    if changed or row.pk is None:
        for name in changed:
            setattr(row, name, fields[name])
        row.full_clean()
        row.save()
    return changed
