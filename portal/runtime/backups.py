"""Copies a SQLite back-up into the portal's database, of whichever kind that is."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction
from django.utils import timezone

from actions.confirmation import end_all
from pools.condor import in_batches
from pools.models import Pool, Schedd
from portal.runtime import supervisor
from queues.models import Switch

BACKUP = "backup"
ROWS_AT_ONCE = 200


def restore(file: Path) -> int:
    """Returns the number of rows. All of them arrive, or none."""
    if User.objects.exists() or Pool.objects.exists():
        raise ValidationError("This portal already has users or pools. Restore into a new one.")
    models = apps.get_models(include_auto_created=True)
    with _upgraded_copy(file), transaction.atomic(), connection.cursor() as cursor:
        tables = [model._meta.db_table for model in models]
        connection.ops.execute_sql_flush(
            connection.ops.sql_flush(no_style(), tables, allow_cascade=True)
        )
        rows = sum(map(_copy_rows, models))
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        _stop_submission()
        end_all("The portal was restored from a back-up made before this had ended.")
    return rows


@contextmanager
def _upgraded_copy(file: Path) -> Iterator[None]:
    """Opens it as the database `BACKUP`."""
    with tempfile.TemporaryDirectory(dir=settings.PORTAL_DATA_DIR) as directory:
        database = Path(directory, "portal.sqlite3")
        config = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(database), "OPTIONS": {}}
        connections.settings[BACKUP] = connection.settings_dict | config
        try:
            shutil.copyfile(file, database)
            Pool.objects.using(BACKUP).exists()
        except OSError as error:
            raise ValidationError(f"{file}: {error.strerror}.") from None
        except DatabaseError as error:
            raise ValidationError(f"{file} is not a back-up of a portal: {error}.") from None
        # In a process of its own, since what follows a migration writes to the default database.
        migrate = ["portal", "migrate", "--verbosity=0"]
        if supervisor.start(migrate, PORTAL_DATA_DIR=directory, DATABASE_URL="").wait():
            raise ValidationError(f"{file} could not be upgraded to this version.")
        yield


def _copy_rows(model: Any) -> int:
    # `bulk_create` sets these times to now, so they are written a second time.
    stamped = [
        field.name
        for field in model._meta.concrete_fields
        if getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False)
    ]
    rows, copied = model._base_manager.using(BACKUP).order_by().iterator(), 0
    for batch in in_batches(rows, ROWS_AT_ONCE):
        model._base_manager.bulk_create(map(copy, batch) if stamped else batch)
        if stamped:
            model._base_manager.bulk_update(batch, stamped)
        copied += len(batch)
    return copied


def _stop_submission() -> None:
    """The old portal may still be running, and the back-up lacks the pilots submitted after it."""
    switch = Switch.get()
    if switch.submitting:
        switch.submitting, switch.reason = False, "restored from a back-up"
        switch.save()
    Schedd.objects.filter(pool__kind=Pool.Kind.LIVE).update(fresh_until=timezone.now())
