"""Why a job is idle. `never` needs proof, and the negotiator has the last word."""

import time
from io import StringIO
from pathlib import Path

import classad2
import pytest
from django.core.management import call_command
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs.models import Job
from portal import cycle
from portal.runtime import first_run
from queues.models import Queue
from tests.fakes import ad_text
from tests.harness.condor import NEVER_MATCHES, CondorPool
from tests.harness.processes import open_directory, wait_for
from tests.queries.conftest import start

CASES = Path(__file__).parents[1] / "cases"
WHOLE = {"SlotType": '"Partitionable"', "TotalSlotCpus": 8, "TotalSlotMemory": 2000}
CHILD = {"SlotType": '"Dynamic"', "State": '"Claimed"', "Requirements": True}
FAST_GPU = "countMatches(Capability >= 7, TARGET.AvailableGPUs) >= 1"
# As many properties as condor_gpu_discovery gives.
GPU = "[Capability = 8.0; " + "; ".join(f'Property{n} = "{n}"' for n in range(14)) + "]"


def why_idle(client, **asked):
    question = client.post("/api/v1/why-idle/", asked).json()
    assert question["answer"], question
    return question["answer"]


@pytest.fixture
def ask(fake, viewer):
    def ask(**job):
        fake.a.submit(**{"JobBatchName": '"w"', "Requirements": True} | job)
        fake.poll()
        return why_idle(viewer, workflow="w")

    return ask


def test_a_slot_that_looks_at_each_of_its_catalogs_is_evaluated(fake, ask):
    fake.add_slot(
        "slot1@a",
        **WHOLE,
        Cpus=0,
        Catalogs="{[Size = 1], [Size = 2]}",
        Within="TARGET.RequestCpus <= Cpus && sum(evalInEachContext(2 * Size, Catalogs)) > 3",
        Requirements="Within",
    )
    assert ask()["verdict"] == "busy"


@pytest.mark.parametrize(
    ("slot", "job"),
    [
        ({"Requirements": 'eval("true")'}, {}),
        ({"Requirements": "evalInEachContext(" * 9 + "1" + f", {{{'[], ' * 30}[]}})" * 9}, {}),
        ({"Requirements": "fromALaterVersion(1)"}, {}),
        ({"Requirements": 'userMap("groups", TARGET.Owner) == "cms"'}, {}),
        ({"Requirements": "TARGET.ScitokensFile =!= undefined"}, {"ScitokensFile": '"/t"'}),
        ({"Requirements": "Start", "Start": "KeyboardIdle > 900", "KeyboardIdle": 5}, {}),
        ({"Requirements": "SubmitterUserPrio < 1000"}, {}),
        ({"Requirements": False, "State": '"Preempting"'}, {}),
        ({"Requirements": None}, {}),
        ({"Offline": True}, {}),
        ({"SlotType": '"Partitionable"', "Cpus": 0}, {}),
        ({"SlotType": '"Dynamic"', "State": '"Claimed"'}, {"RequestCpus": 2}),
        ({}, {"Requirements": "Hidden =?= true", "Hidden": 'eval("true")'}),
        ({}, {"Requirements": "time() > 4000000000"}),
        ({**WHOLE, "TotalSlotGPUs": 1, "AvailableGPUs": "{}"}, {"Requirements": FAST_GPU}),
    ],
    ids=lambda attributes: ad_text(**attributes)[:60],
)
def test_what_was_not_evaluated_or_may_change_is_unknown(fake, ask, slot, job):
    fake.add_slot("slot1@a", **{"Requirements": True} | slot)
    answer = ask(**job)
    assert (answer["verdict"], answer["free"], answer["blamed"]) == ("unknown", 0, None)


@pytest.mark.parametrize(
    ("slot", "job"),
    [
        ({"Start": 'time() < 4000000000 && TARGET.Owner == "other"'}, {}),
        ({"Start": 'eval("true")'}, {"Requirements": "TARGET.HasGPU"}),
        ({"Draining": True, "Requirements": False}, {"RequestCpus": 2}),
        ({"Start": True}, {"DeferralTime": 4000000000, "RequestCpus": 2}),
    ],
)
def test_one_sure_mismatch_is_proof_whatever_else_is_in_doubt(fake, ask, slot, job):
    fake.add_slot("slot1@a", **{"Requirements": "Start"} | slot)
    assert ask(**job)["verdict"] == "never"


def test_a_clause_with_a_secret_is_not_tried_and_is_shown_masked(fake, ask):
    fake.add_slot("slot1@a", Requirements=True, State='"Claimed"', Door='"token=hunter2"')
    answer = ask(Requirements='TARGET.Door == "token=hunter2"')
    assert answer["verdict"] == "unknown"
    assert "hunter2" not in str(answer)


def test_devices_and_other_resources_that_children_hold_are_busy(fake, ask):
    resources = {"GPUs": 0, "TotalSlotGPUs": 1, "Licences": 0, "TotalSlotLicences": 1}
    fake.add_slot("slot1@a", **WHOLE, **resources, AvailableGPUs="{}", Requirements=True)
    fake.add_slot("slot1_1@a", **CHILD, AvailableGPUs="{GPUs_a}", GPUs_a=GPU)
    assert ask(RequestGPUs=1, Requirements=f"{FAST_GPU} && Licences > 0")["verdict"] == "busy"


def test_a_taken_gpu_in_a_dump_is_busy(viewer):
    call_command("import_ads", CASES / "gpu-taken.long", pool="p", stdout=StringIO())
    assert why_idle(viewer, job=Job.objects.get().pk)["verdict"] == "busy"


@pytest.mark.parametrize(
    "job", [*({"JobUniverse": number} for number in (7, 9, 12)), {"RoutedToJobId": '"2.0"'}]
)
def test_some_jobs_use_no_slot(fake, ask, job):
    fake.add_slot("slot1@a", Requirements=True)
    answer = ask(**job, Requirements="TARGET.Nothing")
    assert (answer["verdict"], answer["blamed"]) == ("unknown", None)
    assert "uses no slot" in answer["sentence"]


def test_every_cause_is_given(fake, ask):
    fake.add_slot("slot1@a", Requirements=True, State='"Claimed"')
    fake.add_slot("slot1@b", Requirements=False, State='"Drained"', Draining=True)
    assert [cause["verdict"] for cause in ask()["causes"]] == ["busy", "draining"]


def test_a_job_that_waits_for_its_queues_first_worker_is_not_hopeless(fake, ask):
    Queue.objects.create(name="gpu", pool=fake.pool, job_constraint="true", mode="active")
    fake.add_slot("slot1@a", Requirements=True)
    answer = ask(Requirements="TARGET.HasGPU")
    assert (answer["verdict"], answer["blamed"]) == ("unknown", "TARGET.HasGPU")
    assert "gpu, has no running worker" in answer["sentence"]


def test_a_workflow_gets_an_answer_for_each_kind_of_job(fake, viewer):
    fake.add_slot("slot1@a", State='"Claimed"', Requirements='TARGET.Project != "banned"')
    job = {"JobBatchName": '"w"', "Requirements": True, "Project": '"fine"'}
    fake.a.submit(**job, QDate=1, RequestCpus=64)
    b = fake.add_schedd("b.example")
    for memory, schedd in enumerate([fake.a, fake.a, b, b]):
        schedd.submit(**job, QDate=2, RequestMemory=memory)
    for _ in range(2):
        b.submit(**job | {"Project": '"banned"'}, QDate=3)
    fake.poll()
    answer = why_idle(viewer, workflow="w")
    assert (answer["verdict"], answer["sentence"][:16]) == ("busy", "For 4 of 7 jobs:")
    kinds = [(kind["jobs"], kind["verdict"]) for kind in answer["kinds"]]
    assert kinds == [(4, "busy"), (2, "never"), (1, "never")]
    page = viewer.post("/why-idle/", {"workflow": "w"}, follow=True).text
    assert ("4 jobs, such as" in page, page.count("can never match")) == (True, 2)


def test_jobs_on_a_schedd_that_does_not_answer_are_unknown(fake, viewer):
    fake.add_slot("slot1@a", Requirements=True)
    b = fake.add_schedd("b.example")
    for schedd in fake.a, b:
        schedd.submit(JobBatchName='"w"', Requirements=False)
    fake.poll()
    b.down = True
    answer = why_idle(viewer, workflow="w")
    assert (answer["verdict"], answer["untried_jobs"]) == ("unknown", 1)
    assert answer["errors"] == ["b.example: The schedd timed out."]


def test_a_job_and_a_workflow_together_are_refused(fake, viewer):
    fake.a.submit(JobBatchName='"w"', Requirements=True)
    fake.poll()
    both = {"job": Job.objects.get().pk, "workflow": "other"}
    assert viewer.post("/api/v1/why-idle/", both).status_code == 400


def conditions(*atoms):
    return st.recursive(
        st.sampled_from(atoms),
        lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner),
        max_leaves=4,
    )


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    wants=conditions("TARGET.Cpus >= RequestCpus", "Site == 1", "Site == 2", "Odd", "TARGET.No"),
    start=conditions("TARGET.RequestCpus > 2", "TARGET.Odd", "Site == 1", "TARGET.No =!= true"),
    odd=st.sampled_from(["true", "false", 'eval("true")', 'eval("false")']),
    cores=st.sampled_from([1, 4, 9]),
)
def test_verdicts_agree_with_the_library_on_an_empty_machine(fake, ask, wants, start, odd, cores):
    for job_id in list(fake.a.queue):
        fake.a.finish(job_id)
    fake.slot_ads.clear()
    slot = {"Site": 1, "Start": start, "Requirements": "Start && TARGET.RequestCpus <= Cpus"}
    job = {"Requirements": wants, "Odd": odd, "RequestCpus": cores}
    fake.add_slot("slot1@a", **WHOLE, **slot, Cpus=0)
    empty = classad2.ClassAd(ad_text(**slot, Cpus=8))
    right = "busy" if empty.symmetricMatch(classad2.ClassAd(ad_text(**job))) else "never"
    assert ask(**job)["verdict"] in ([right, "unknown"] if "eval" in odd else [right])


@pytest.fixture(scope="module")
def gpu_pool():
    inventory = open_directory("gpus-") / "inventory"
    inventory.write_text(
        'DetectedGPUs = "GPU-a, GPU-b"\n'
        f'GPU_a = [id = "GPU-a"; {GPU[1:]}\n'
        'GPU_b = [id = "GPU-b"; Capability = 6.0]\n'
    )
    inventory.chmod(0o644)
    config = f"""
        MACHINE_RESOURCE_INVENTORY_GPUs = /bin/cat {inventory}
        START_LOCAL_UNIVERSE = TARGET.Go =?= true
        Wanted = TARGET.Project =?= "ours"
        STARTD_ATTRS = $(STARTD_ATTRS) Wanted
        max_jobs_submitted = 500
    """
    with CondorPool(config) as pool:
        yield pool
    inventory.unlink()
    inventory.parent.rmdir()


@pytest.fixture
def real(gpu_pool, viewer):
    """The pool, and a function that gives the answer for one of its clusters."""
    pool = first_run.watch(gpu_pool.collector)

    def ask(cluster):
        cycle.run_cycle(pool)
        return why_idle(viewer, job=Job.objects.get(cluster=cluster, status="idle").pk)

    yield gpu_pool, ask
    gpu_pool.clear()


@pytest.mark.condor
def test_a_job_that_waits_for_a_gpu_gets_it_and_an_impossible_one_does_not(real, viewer):
    condor, ask = real
    first = condor.submit("request_gpus = 1", "gpus_minimum_capability = 7")
    condor.wait_for_status(first, 2)
    wait_for(lambda: [slot["GPUs"] for slot in condor.slots("GPUs", "Name")] == [1, 1], "slots")
    impossible = condor.submit("request_gpus = 1", "gpus_minimum_capability = 9", "priority = 9")
    second = condor.submit("request_gpus = 1", "gpus_minimum_capability = 7")
    assert [ask(job)["verdict"] for job in (impossible, second)] == ["never", "busy"]
    terms = {"constraint": "countMatches(Capability < 7, AvailableGPUs) == 1", "over": "slots"}
    found = start(viewer, **terms, attributes=["AvailableGPUs"]).json()
    [slot] = viewer.get(found["rows_url"]).json()["results"]
    assert "Capability = 6" in slot["AvailableGPUs"][0]
    condor.run("condor_rm", str(first))
    condor.wait_for_status(second, 2)
    condor.wait_for_status(impossible, 1)


@pytest.mark.condor
def test_a_job_runs_once_its_machine_is_no_longer_drained(real):
    condor, ask = real
    condor.run("condor_drain", "slot1@localhost")
    wait_for(lambda: [slot["State"] for slot in condor.slots("State")] == ["Drained"], "draining")
    impossible, job = condor.submit(NEVER_MATCHES), condor.submit()
    verdicts = [ask(cluster)["verdict"] for cluster in (impossible, job)]
    condor.run("condor_drain", "-cancel", "slot1@localhost")
    assert verdicts == ["never", "draining"]
    condor.wait_for_status(job, 2)
    condor.wait_for_status(impossible, 1)


@pytest.mark.condor
def test_deferred_and_local_jobs_run_when_their_time_comes(real):
    condor, ask = real
    deferred = condor.submit(f"deferral_time = {int(time.time()) + 7200}")
    local = condor.submit("universe = local")
    assert ask(deferred)["verdict"] == "deferred"
    assert "uses no slot" in ask(local)["sentence"]
    condor.run("condor_qedit", str(deferred), "DeferralTime", str(int(time.time()) + 200))
    condor.run("condor_qedit", str(local), "Go", "true")
    for cluster in deferred, local:
        condor.wait_for_status(cluster, 2)


@pytest.mark.condor
def test_references_are_followed_from_job_to_slot_and_back(real):
    condor, ask = real
    condor.wait_for_status(condor.submit("request_cpus = 16"), 2)
    wait_for(lambda: sorted(slot["Cpus"] for slot in condor.slots("Cpus")) == [0, 16], "slots")
    project = 'My.Project = TARGET.TotalCpus > 1 ? "ours" : "theirs"'
    assert ask(condor.submit("requirements = TARGET.Wanted", project))["verdict"] == "busy"


@pytest.mark.condor
def test_a_schedds_limit_is_found_however_it_is_spelt(real, api):
    condor, ask = real
    condor.submit(NEVER_MATCHES, count=460)
    ask(condor.submit(NEVER_MATCHES))
    [problem] = api("problems", kind="schedd-limit")["results"]
    assert problem["evidence"] == "It has 461 jobs queued, and MAX_JOBS_SUBMITTED is 500."
