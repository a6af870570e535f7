"""The `condor-portal` command."""

import gc
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError


def main() -> None:
    gc.set_threshold(50_000)  # a poll makes millions of small containers, and next to no cycles
    try:
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(f"The database is not available: {' '.join(str(error).split())}")
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()  # or the interpreter collects everything once more as it exits


if __name__ == "__main__":
    main()
