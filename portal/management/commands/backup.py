from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.db import connection

from portal.management.base import PortalCommand


class Command(PortalCommand):
    help = "Writes a consistent copy of the SQLite database, while the portal runs or not."
    needs_database = False  # a back-up before an upgrade must not upgrade

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **_: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("This portal is on PostgreSQL. Back it up with pg_dump.")
        if not connection.introspection.table_names():
            raise CommandError("The database is empty. Is PORTAL_DATA_DIR the portal's?")
        try:
            file.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise CommandError(f"{file}: {error.strerror}.") from None
        try:
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(file)])
        except BaseException:
            file.unlink()
            raise
