import json

TALLIES = """
import json
from django.db.models import Sum
from jobs import rollups
for schedd in Schedd.objects.all():
    rollups.tally_queue(schedd)
rows = Tally.objects.filter(queued=True).values_list("workflow", "status").annotate(Sum("jobs"))
print(json.dumps(sorted(rows)))
"""


def test_jobs_stored_without_a_group_hash_keep_their_counts(portal):
    portal.run("sample", "--jobs", 100)
    portal.run("poll")
    before = json.loads(portal.python(TALLIES))
    portal.run("migrate", "jobs", "0001")
    portal.run("migrate")
    assert json.loads(portal.python(TALLIES)) == before != []
