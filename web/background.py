"""Runs Celery tasks through the broker where there is one, and in threads where there is none."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from celery.canvas import Signature
from django.conf import settings
from django.db import connections, transaction

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")


def start(task: "Signature[Any]") -> None:
    """Return at once."""
    if settings.CELERY_BROKER_URL:
        transaction.on_commit(task.apply_async)
    elif settings.PORTAL_THREADS:
        thread = threading.Thread(target=_closing, args=(_run, task), daemon=True)
        transaction.on_commit(thread.start)
    else:
        _run(task)


def run_all(tasks: Sequence["Signature[Any]"], expires: float) -> None:
    """Side by side. One that no worker has taken after `expires` seconds is dropped."""
    if settings.CELERY_BROKER_URL:
        for task in tasks:
            task.apply_async(expires=expires)
    else:
        in_threads(_run, tasks)


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) < 2 or not settings.PORTAL_THREADS:
        return [function(item) for item in items]
    with ThreadPoolExecutor(settings.PORTAL_THREADS) as threads:
        return list(threads.map(lambda item: _closing(function, item), items))


def _run(task: "Signature[Any]") -> None:
    try:
        task()
    except Exception:
        log.exception("Task %s failed", task.task)


def _closing(function: Callable[[T], R], item: T) -> R:
    try:
        return function(item)
    finally:
        connections.close_all()
