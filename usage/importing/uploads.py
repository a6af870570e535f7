"""Uploaded files wait in the data directory until a background task has read them."""

import shutil
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone

from pools.models import Pool
from usage.importing.files import add_file, new_import
from usage.models import Import

ABANDONED_AFTER = timedelta(days=1)


def keep(pool: Pool, uploads: Sequence[Any], added_by: str) -> list[Import]:
    if not uploads:
        raise ValidationError("Choose at least one file.")
    files = [new_import(pool, upload.name, upload.size, added_by) for upload in uploads]
    _directory().mkdir(mode=0o700, exist_ok=True)
    for file, upload in zip(files, uploads, strict=True):
        shutil.copyfile(upload.temporary_file_path(), _path(file.pk))
    return files


def read(ids: list[int]) -> None:
    unread = Import.objects.filter(pk__in=ids, ended_at=None)
    try:
        for file in unread.order_by("pk"):
            for _ in add_file(file, _path(file.pk)):
                unread.update(heard_at=timezone.now())
    finally:
        for number in ids:
            _path(number).unlink(missing_ok=True)


def expire(now: datetime) -> None:
    """A file is left behind only when its task is killed. Its ads may hold secrets."""
    paths = set(_directory().glob("*"))
    wanted = Import.objects.filter(ended_at=None, heard_at__gt=now - ABANDONED_AFTER)
    for path in paths - set(map(_path, wanted.values_list("pk", flat=True))):
        path.unlink(missing_ok=True)


def _directory() -> Path:
    return Path(settings.PORTAL_DATA_DIR, "uploads")


def _path(number: int) -> Path:
    return _directory() / str(number)
