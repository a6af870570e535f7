"""The ad of a sample job, in the shapes that WMAgent and CRAB give theirs."""

from functools import cache
from typing import Any

import classad2

from pools.condor.ads.ids import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from pools.condor.sources.sample.slot_ads import host_name, slot_name, uses_a_gpu
from pools.condor.sources.sample.timetable import (
    BAD_MACHINE,
    DAY,
    EPOCH,
    HELD_WORKFLOW,
    LIMITED_WORKFLOW,
    SITE_WITHOUT_SLOTS,
    SITES,
    SLOW_WORKFLOW,
    STALLING_WORKFLOW,
    SampleJob,
    Timetable,
    Workflow,
    chance,
)

GROUPS = ("SMP", "HIG", "EXO", "TOP", "SUS", "B2G", "JME")
CAMPAIGNS = ("Run3Summer24", "Run3Winter25", "Phase2Spring24")
EXIT_CODES = (8021, 8028, 50660, 60324, 139, 8001)
HOLDS = (
    (34, 0, "Error from {slot}: Job has gone over memory limit of {memory} megabytes."),
    (12, 2, "Transfer output files failure at execution point {slot}: No such file or directory"),
    (13, 2, "Transfer input files failure at access point {schedd}: /data/job_{proc}/input.pkl"),
)
REPORT_SECONDS = 300
FITS = "TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory"
DOMAIN = "sample.example"

Attributes = dict[str, Any]
_expression = cache(classad2.ExprTree)


def schedd_name(number: int) -> str:
    return f"{'crab' if _is_analysis(number) else 'agent'}{number + 1:02}.sample.example"


def global_id(job: SampleJob) -> str:
    submitted = EPOCH if job.fate in ("stuck", "marooned") else job.submitted
    return f"{schedd_name(job.seat.workflow.schedd)}#{job.cluster}.{job.seat.proc}#{submitted}"


def charged_to(workflow: Workflow) -> str:
    if _is_analysis(workflow.schedd):
        return f"analysis.user{workflow.number % 5 + 1:02}"
    return f"production.{'reco' if workflow.number % 2 else 'mc'}.cmsprod"


def job_ad(timetable: Timetable, job: SampleJob, now: int) -> classad2.ClassAd:
    status, entered = job.state(now)
    workflow = job.seat.workflow
    ad = _workflow_attributes(workflow) | {
        "ClusterId": job.cluster,
        "ProcId": job.seat.proc,
        "GlobalJobId": global_id(job),
        "JobStatus": status,
        "EnteredCurrentStatus": entered,
        "QDate": job.submitted,
        "TransferInput": f"sandbox.tar.bz2,/data/batch_{job.cluster}/job_{job.seat.proc}.pkl",
    }
    ad |= _rollouts(job, now)
    if job.fate == "stuck":
        ad["WMAgent_RequestName"] = "task_TRG-GPUValidation-00007_v1"
        ad["Requirements"] = _expression(f"TARGET.HasGPU =?= true && {FITS}")
        del ad["DESIRED_Sites"]
    if job.fate == "marooned":
        ad["WMAgent_RequestName"] = "task_HIN-IslandReReco-00031_v1"
        ad["DESIRED_Sites"] = ad["PreferredSite"] = SITE_WITHOUT_SLOTS
    if uses_a_gpu(workflow):
        ad["RequestGPUs"] = 1
    if status != IDLE:
        ran = min(now, job.stopped) - job.started
        ad |= _run_attributes(timetable, job, ran, running=status == RUNNING)
        ad |= _chirp_attributes(job, ran, final=status != RUNNING)
    if status in (HELD, REMOVED, COMPLETED):
        ad |= _outcome_attributes(job, status)
    return classad2.ClassAd(ad)


def _rollouts(job: SampleJob, now: int) -> Attributes:
    """One agent has begun to publish GlobalTag; the rollout starts over every four days."""
    began = now - now % (4 * DAY)
    upgraded = job.seat.workflow.schedd == 0 and job.submitted > began
    return {"GlobalTag": "140X_mcRun3_2024_realistic_v26"} if upgraded else {}


def _is_analysis(schedd: int) -> bool:
    return schedd % 4 == 3


def _memory_mb(workflow: Workflow) -> int:
    return 2000 + 1500 * (workflow.cores - 1)


def _efficiency(workflow: Workflow) -> float:
    return 0.22 if workflow.number == SLOW_WORKFLOW else 0.7 + 0.27 * chance(workflow.number, 3)


@cache
def _workflow_attributes(workflow: Workflow) -> Attributes:
    number = workflow.number
    group, campaign = GROUPS[number % len(GROUPS)], CAMPAIGNS[number // 2 % len(CAMPAIGNS)]
    release = f"CMSSW_14_{number % 3}_{number % 5 + 4}"
    sites = sorted(set(SITES))
    accounting_group, _, user = charged_to(workflow).rpartition(".")
    reads_data = number % 2 == 1
    undefined = classad2.Value.Undefined
    ad: Attributes = {
        "MyType": "Job",
        "JobUniverse": 5,
        "NumJobStarts": 0,
        "RemoteUserCpu": 0.0,
        "RemoteSysCpu": 0.0,
        "RemoteWallClockTime": 0.0,
        "Requirements": _expression(
            f"stringListMember(TARGET.GLIDEIN_CMSSite, DESIRED_Sites) && {FITS}"
        ),
        "RequestDisk": 4_000_000 * workflow.cores,
        "MaxWallTimeMins": workflow.turn_seconds // 40,
        "DESIRED_Sites": workflow.sites,
        "DESIRED_CMSDataset": f"/Sample{number}/{campaign}-v1/AODSIM" if reads_data else undefined,
        "DESIRED_CMSDataLocations": ",".join(sites[number % 3 :: 2]) if reads_data else undefined,
        "REQUIRED_OS": "rhel9" if number % 3 else "rhel8",
        "PreferredSite": sites[number % len(sites)],
        "REQUIRED_ARCH": "X86_64",
        "TransferInputSizeMB": number % 4,
        "TransferOutput": "Report.pkl",
        "JOB_GLIDEIN_CMSSite": "$$(GLIDEIN_CMSSite:Unknown)",
        "Owner": user,
        "AcctGroup": accounting_group.partition(".")[0],
        "AccountingGroup": charged_to(workflow),
        **({"ConcurrencyLimits": "pileup"} if number == LIMITED_WORKFLOW else {}),
    }
    if _is_analysis(workflow.schedd):
        return ad | {
            "Cmd": "/data/crab/gWMS-CMSRunAnalysis.sh",
            "CMS_Type": "Analysis",
            "CMS_JobType": "Analysis",
            "CMS_WMTool": "User",
            "CMS_SubmissionTool": "CRAB",
            "CRAB_ReqName": f"{user}_crab_{group}_ntuples_v{number}",
            "CRAB_JobSW": release,
            "CRAB_PrimaryDataset": f"Sample{number}",
            "RequestCpus": workflow.cores,
            "RequestMemory": _memory_mb(workflow),
        }
    request = f"task_{group}-{campaign}-{number + 100:05}_v1"
    return ad | {
        "Cmd": "/data/wmagent/submit.sh",
        "CMS_Type": "prod" if number == 4 else "production",
        "CMS_JobType": "Processing" if reads_data else "Production",
        "CMS_WMTool": "WMAgent",
        "CMS_SubmissionTool": "WMAgent",
        **({} if workflow.schedd == 2 else {"CMS_CampaignName": campaign}),
        "CMS_extendedJobType": "RECO,MINIAOD" if reads_data else "GEN,SIM",
        "CMSGroups": group,
        "DESIRED_CMSPileups": undefined if number % 3 else f"/Neutrino/{campaign}-v1/PREMIX",
        "CMSSW_Versions": release,
        "WMAgent_AgentName": f"agent{workflow.schedd + 1:02}",
        "WMAgent_RequestName": request,
        "WMAgent_SubTaskName": f"/{request}/{group}-{campaign}_0",
        "WMCore_ResizeJob": False,
        "OriginalCpus": workflow.cores,
        "MinCores": max(workflow.cores / 2, 1),
        "MaxCores": 8,
        "OriginalMemory": _memory_mb(workflow),
        "ExtraMemory": 500,
        "RequestCpus": _expression("WMCore_ResizeJob ? MaxCores : OriginalCpus"),
        "RequestMemory": _expression("OriginalMemory + ExtraMemory * (RequestCpus - OriginalCpus)"),
    }


def _run_attributes(timetable: Timetable, job: SampleJob, ran: int, running: bool) -> Attributes:
    seat, workflow = job.seat, job.seat.workflow
    if job.fate == "eaten" and not running:
        seat = seat._replace(machine=BAD_MACHINE % timetable.machines)
    cpu = ran * workflow.cores * _efficiency(workflow) * (0.9 + 0.12 * job.chance(1))
    ad: Attributes = {
        "RemoteHost" if running else "LastRemoteHost": slot_name(timetable, seat),
        "JobStartDate": job.started,
        "JobCurrentStartDate": job.started,
        "NumJobStarts": 1,
        "NumJobMatches": 1,
        "MATCH_EXP_JOB_GLIDEIN_CMSSite": timetable.site(seat.machine),
        "MachineAttrGLIDEIN_Gatekeeper0": "ce."
        + host_name(timetable, seat.machine).split(".", 1)[1],
        "MachineAttrCMSSubSiteName0": _subsite(timetable, seat.machine),
        "RemoteUserCpu": round(cpu * 0.97, 0),
        "RemoteSysCpu": round(cpu * 0.03, 0),
        "ResidentSetSize_RAW": int(_memory_mb(workflow) * 1024 * (0.45 + 0.5 * job.chance(2))),
        "DiskUsage_RAW": int(400 * ran * job.chance(3)) + 50_000,
    }
    if uses_a_gpu(workflow):
        ad |= {"GPUsProvisioned": 1, "GPUsAverageUsage": round(0.2 + 0.3 * job.chance(7), 2)}
    if not running:
        ad |= {"RemoteWallClockTime": float(ran), "LastRemoteWallClockTime": float(ran)}
    return ad


def _subsite(timetable: Timetable, machine: int) -> object:
    return (
        ("Main", "HPC")[machine % 2]
        if timetable.site(machine) == SITES[0]
        else classad2.Value.Undefined
    )


def _chirp_attributes(job: SampleJob, ran: int, final: bool) -> Attributes:
    workflow = job.seat.workflow
    tags = [""] if _is_analysis(workflow.schedd) else ["_cmsRun1_", "_cmsRun2_"]
    planned = job.stopped - job.started if job.fate == "succeeds" else workflow.turn_seconds
    step_seconds = planned // len(tags) - 30
    reported = ran if final else ran - ran % REPORT_SECONDS
    if workflow.number == STALLING_WORKFLOW and not final and job.chance(6) < 0.3:
        reported = min(reported, REPORT_SECONDS)
    total = 500 * workflow.cores
    ad: Attributes = {"ChirpCMSSWCPUModels": "Sample 64-Core Processor"}
    for number, tag in enumerate(tags):
        begins = 20 + number * (step_seconds + 10)
        elapsed = min(reported - begins, step_seconds)
        if elapsed <= 0:
            break
        events = total * elapsed // step_seconds
        counters = {
            "LastUpdate": job.started + begins + elapsed,
            "Elapsed": elapsed,
            "Events": events,
            "MaxEvents": total,
            "EventRate": round(total / step_seconds, 4),
            "TotalCPU": round(elapsed * workflow.cores * _efficiency(workflow), 1),
            "ReadBytes": events * 400_000,
            "ReadTimeMsecs": int(elapsed * 600 * (1 - _efficiency(workflow))),
            "WriteBytes": events * 90_000,
            "Done": elapsed == step_seconds,
        }
        if workflow.number % 2 and number == 0:
            source = f"IOSite_{('alpine', 'bayside', 'canyon')[job.seat.proc % 3]}example"
            counters[f"{source}_ReadBytes"] = counters["ReadBytes"] // 2
            counters[f"{source}_ReadTimeMS"] = counters["ReadTimeMsecs"] * 4 // 5
        ad |= {f"ChirpCMSSW{tag}{name}": value for name, value in counters.items()}
    return ad


def _outcome_attributes(job: SampleJob, status: int) -> Attributes:
    if status == COMPLETED:
        code = EXIT_CODES[int(job.chance(4) * len(EXIT_CODES))] if job.fate == "fails" else 0
        code = 10_034 if job.fate == "eaten" else code
        analysis = _is_analysis(job.seat.workflow.schedd)
        return {
            "CompletionDate": job.left,
            "ExitBySignal": False,
            "ExitCode": code % 256,
            "Chirp_CRAB3_Job_ExitCode" if analysis else "Chirp_WMCore_cmsRun_ExitCode": code,
        }
    if job.fate == "removed":
        return {"CompletionDate": 0, "RemoveReason": "via condor_rm"}
    code, subcode, message = HOLDS[
        0 if job.seat.workflow.number == HELD_WORKFLOW else int(job.chance(5) * len(HOLDS))
    ]
    reason = message.format(
        slot=f"slot1_{job.seat.position + 1}@node{job.seat.machine + 1:04}.sample.example",
        memory=_memory_mb(job.seat.workflow),
        schedd=schedd_name(job.seat.workflow.schedd),
        proc=job.seat.proc,
    )
    hold = {"HoldReason": reason, "HoldReasonCode": code, "HoldReasonSubCode": subcode}
    if status == HELD:
        return hold
    earlier = {f"Last{name}": value for name, value in hold.items()}
    return earlier | {"CompletionDate": 0, "RemoveReason": "Held for too long"}
