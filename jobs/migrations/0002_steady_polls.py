from django.apps.registry import Apps
from django.db import migrations, models


def give_each_job_its_own_group(apps: Apps, schema_editor: object) -> None:
    """Tallies stay right, and shrink again as the jobs are read."""
    apps.get_model("jobs", "Job").objects.update(group_hash=models.F("pk"))
    apps.get_model("jobs", "SyncState").objects.update(survey_digest="")


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="group_hash",
            field=models.BigIntegerField(default=0),
            preserve_default=False,
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("queued", True)),
                fields=["schedd", "read_time", "stamp"],
                name="job_by_turn",
            ),
        ),
        migrations.RunPython(give_each_job_its_own_group, migrations.RunPython.noop),
    ]
