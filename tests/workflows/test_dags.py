import pytest

from jobs.models import Job
from tests.workflows.conftest import HOUR, NOW

BATCH = {"JobBatchName": '"night"', "QDate": NOW - HOUR}


def manager(schedd, cluster, total, done, failed=0, futile=0, file="a", **more):
    figures = {"Total": total, "Done": done, "Failed": failed, "Futile": futile}
    ad = BATCH | {f"DAG_Nodes{name}": value for name, value in figures.items()}
    ad |= {"JobUniverse": 7, "JobStatus": 2, "Cmd": '"/usr/bin/condor_dagman"'}
    ad |= {"UserLog": f'"/home/{file}.dag.dagman.log"', "DAG_AdUpdateTime": NOW - 200}
    return schedd.submit(f"{cluster}.0", **ad | more)


def node(schedd, job_id, name, of=1, exit_code=None, **more):
    schedd.submit(job_id, **BATCH | {"DAGManJobId": of, "DAGNodeName": f'"{name}"'} | more)
    if exit_code is not None:
        schedd.finish(job_id, ExitCode=exit_code, CompletionDate=NOW - 600)


@pytest.fixture
def dag(fake, api):
    def read(cluster=1):
        fake.poll()
        return api(f"dags/{Job.objects.filter(cluster=cluster).latest('submitted_at').pk}")

    return read


def counts(dag):
    return tuple(dag["nodes"].values())


def failed(dag):
    return [(each["name"], each["attempts"]) for each in dag["failed_nodes"]]


def test_a_node_counts_once_however_many_jobs_and_attempts_it_has(schedd, dag, page):
    manager(schedd, 1, total=7, done=1, failed=1, futile=2)
    node(schedd, "2.0", "flaky", exit_code=1)
    node(schedd, "3.0", "<b>bad", exit_code=1)
    node(schedd, "4.0", "flaky", exit_code=0)
    node(schedd, "5.0", "<b>bad", exit_code=0)
    node(schedd, "5.1", "<b>bad", exit_code=3)
    node(schedd, "6.0", "wide", JobStatus=2)
    node(schedd, "6.1", "wide", JobStatus=2)
    node(schedd, "7.0", "again", exit_code=1)
    node(schedd, "8.0", "again")
    found = dag()
    assert counts(found) == (7, 1, 1, 2, 1, 2)
    assert found["queued_jobs"] == {"running": 2, "idle": 1, "held": 0}
    assert failed(found) == [("<b>bad", 2)]
    words = page(f"/jobs/{found['job']}/")
    assert "1 done 1 running 2 waiting 1 failed 2 never to run of 7" in words
    assert "DAGMan counted these 3 min 20 s ago" in words
    assert "<b>bad Exit code 3 2" in words
    assert "is node wide of DAG 1.0" in page(Job.objects.filter(cluster=6)[0].get_absolute_url())


def test_failures_that_scripts_decide_are_not_passed_off_as_the_jobs(schedd, dag):
    manager(schedd, 1, total=3, done=1)
    node(schedd, "2.0", "forgiven", exit_code=1)
    assert failed(dag()) == []
    manager(schedd, 1, total=3, done=1, failed=2)
    assert dag()["unnamed_failed_nodes"] == 1


@pytest.mark.parametrize(
    ("reported", "expected"), [(NOW - 100, (9, 4, 0, 0, 0, 5)), (NOW - 400, (9, 4, 0, None, 0, 0))]
)
def test_a_removed_dag_has_final_figures_only_if_it_reported_last(schedd, dag, reported, expected):
    job = manager(schedd, 1, total=9, done=4, DAG_AdUpdateTime=reported)
    schedd.finish(job, JobStatus=3, EnteredCurrentStatus=NOW - 100)
    assert counts(dag()) == expected


def test_a_dag_that_has_not_reported_is_unknown(schedd, dag, api, page):
    manager(schedd, 1, None, None, None, None)
    found = dag()
    assert counts(found) == (None,) * 6
    assert api("workflow-progress")["results"][0]["fraction"] is None
    assert "DAGMan has not reported" in page(f"/jobs/{found['job']}/")


def test_a_rescue_run_replaces_its_first_run_and_another_file_adds_to_it(schedd, dag, api):
    first = manager(schedd, 1, total=10, done=6, failed=1, futile=3)
    node(schedd, "2.0", "bad", exit_code=1)
    schedd.finish(first, ExitCode=1, CompletionDate=NOW - 200)
    manager(schedd, 3, total=10, done=7, QDate=NOW - 100)
    manager(schedd, 4, total=30, done=3, file="b")
    node(schedd, "5.0", "bad", of=4, JobStatus=2)
    before, rescue, other = dag(1), dag(3), dag(4)
    assert (before["later_run"], rescue["earlier_run"]) == (rescue["job"], before["job"])
    assert (failed(before), failed(rescue), other["earlier_run"]) == ([("bad", 1)], [], None)
    assert (rescue["nodes"]["running"], other["nodes"]["running"]) == (0, 1)
    [progress] = api("workflow-progress")["results"]
    assert (progress["unit"], progress["total"], progress["done"]) == ("nodes", 40, 10)
    assert (progress["failed"], set(progress["dags"])) == (0, {rescue["job"], other["job"]})


def test_a_cluster_number_from_another_schedd_or_spool_is_not_its_dag(fake, schedd, dag):
    old = {"QDate": NOW - 9 * HOUR}
    first = manager(schedd, 1, total=1, done=0, failed=1, GlobalJobId='"a#1.0#5"', **old)
    node(schedd, "2.0", "old", exit_code=1, **old)
    schedd.finish(first, CompletionDate=NOW - 8 * HOUR)
    dag()
    manager(schedd, 1, total=2, done=0, failed=1)
    node(fake.add_schedd("b.example"), "2.0", "elsewhere", exit_code=1)
    assert failed(dag()) == []


def test_plain_jobs_of_the_same_name_count_beside_the_nodes(schedd, dag, api):
    schedd.finish(manager(schedd, 1, total=3, done=3), CompletionDate=NOW - 200)
    schedd.submit("9.0", **BATCH)
    dag()
    [progress] = api("workflow-progress")["results"]
    assert (progress["unit"], progress["fraction"]) == ("nodes and jobs", 0.75)


def test_nodes_with_a_name_of_their_own_do_not_seem_nearly_done(schedd, dag, api):
    manager(schedd, 1, total=1000, done=1)
    node(schedd, "2.0", "a", exit_code=0, JobBatchName='"step"')
    node(schedd, "3.0", "b", JobBatchName='"step"')
    dag()
    assert api("workflow-progress", name="step")["results"][0]["fraction"] is None


def test_a_dag_ends_at_the_rate_of_its_nodes(schedd, dag, api):
    manager(schedd, 1, total=60, done=20)
    for number in range(20):
        for proc in (0, 1):
            job = f"{number + 2}.{proc}"
            node(schedd, job, number, exit_code=0, JobCurrentStartDate=NOW - HOUR)
    node(schedd, "30.0", "next", JobStatus=2)
    dag()
    [progress] = api("workflow-progress")["results"]
    assert (progress["per_hour"], progress["ends_at"]) == (20, "2027-03-10T14:30:00Z")
