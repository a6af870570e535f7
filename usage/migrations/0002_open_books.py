"""Marks the pools whose stored jobs are to be counted, which happens after the last migration."""

from typing import Any

from django.db import migrations


def open_books(apps: Any, schema_editor: Any) -> None:
    book = apps.get_model("usage", "Book")
    for pool in apps.get_model("pools", "Pool").objects.values_list("pk", flat=True):
        book.objects.get_or_create(pool_id=pool, defaults={"filled_to": 0})


class Migration(migrations.Migration):
    dependencies = [("usage", "0001_initial")]

    operations = [migrations.RunPython(open_books, migrations.RunPython.noop)]
