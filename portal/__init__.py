"""Settings, sign-in, commands, the poll cycle and the pages that draw on several apps."""

from portal.celery import app as celery_app

__all__ = ["celery_app"]
