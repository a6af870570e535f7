import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from pools.dumps import import_dumps
from pools.models import Pool
from portal import cycle
from portal.management.base import PortalCommand
from usage.importing.files import add_file, describe, new_import

PROGRESS_SECONDS = 5


class Command(PortalCommand):
    help = (
        "Loads the saved output of condor_q, condor_history or condor_status as a pool, "
        "or adds history files to the usage of a live pool."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--pool", metavar="NAME", help="a new pool, one made of dumps, or a live one"
        )

    def handle(self, *, files: list[Path], pool: str | None, **_: Any) -> None:
        # Only when it is named, since what is added to a live pool stays.
        if live := Pool.objects.filter(name=pool, kind=Pool.Kind.LIVE).first():
            self._add_history(live, files)
            return
        name = pool or _only_pool_name()
        dumped, results = import_dumps(name, [(path.name, path) for path in files])
        if cycle.needs_polling(dumped):
            cycle.run_cycle(dumped)
            self.check_poll(dumped)
        for result in results:
            for warning in result.warnings:
                self.note(warning)
            self.stdout.write(str(result))

    def _add_history(self, pool: Pool, paths: list[Path]) -> None:
        for path in paths:
            if not path.is_file():
                raise CommandError(f"{path}: no such file.")
        errors = []
        for path in paths:
            file, noted_at = new_import(pool, path.name, path.stat().st_size), time.monotonic()
            for _ in add_file(file, path):
                if time.monotonic() > noted_at + PROGRESS_SECONDS:
                    self.note(f"{file}: {file.fraction:.0%}, {describe(file)}")
                    noted_at = time.monotonic()
            for warning in file.warnings:
                self.note(f"{file}: {warning}")
            if file.jobs or file.runs:
                self.stdout.write(f"{file}: {describe(file)}")
            if file.error:
                errors.append(f"{file}: {file.error}")
        if errors:
            raise CommandError("\n".join(errors))


def _only_pool_name() -> str:
    pool = Pool.choose(None)
    if pool.kind == Pool.Kind.LIVE:
        raise CommandError(
            f"{pool} is a live pool. To add history to its usage for good, give --pool {pool}. "
            "To load the files as a pool of their own, give --pool a new name."
        )
    return pool.name
