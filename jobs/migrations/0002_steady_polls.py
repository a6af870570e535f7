from django.apps.registry import Apps
from django.db import migrations, models


def give_each_job_its_own_group(apps: Apps, schema_editor: object) -> None:
    """Tallies stay right, and shrink again as the jobs are read."""
    apps.get_model("jobs", "Job").objects.update(group_hash=models.F("pk"))
    apps.get_model("jobs", "SyncState").objects.update(survey_digest="")


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
        ("pools", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_status",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_owner",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_workflow",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_cores",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_memory_mb",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_site",
        ),
        migrations.AddField(
            model_name="job",
            name="group_hash",
            field=models.BigIntegerField(default=0),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="job",
            name="submitted_hour",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="tally",
            name="submitted_hour",
            field=models.IntegerField(null=True),
        ),
        migrations.RunPython(give_each_job_its_own_group, migrations.RunPython.noop),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("queued", True)),
                fields=["schedd", "read_time", "stamp"],
                name="job_by_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("owner__isnull", False)),
                fields=["owner", "id"],
                name="job_by_owner",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("workflow__isnull", False)),
                fields=["workflow", "id"],
                name="job_by_workflow",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("site__isnull", False)),
                fields=["site", "id"],
                name="job_by_site",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("cores__isnull", False)),
                fields=["cores", "id"],
                name="job_by_cores",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("memory_mb__isnull", False)),
                fields=["memory_mb", "id"],
                name="job_by_memory_mb",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["status", "id"], name="job_by_status"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("started_at__isnull", False)),
                fields=["started_at"],
                name="job_by_started_at",
            ),
        ),
    ]
