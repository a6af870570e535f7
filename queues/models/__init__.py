from queues.models.catalogue import ComputeElement, ResourceType, Site, SiteFamily, SubmitTemplate
from queues.models.credential import Credential, CredentialFile
from queues.models.queue import Queue, QueueCE
from queues.models.worker import (
    Intervention,
    State,
    StrayPilot,
    Switch,
    Worker,
    WorkerOutput,
    WorkerRequest,
)

__all__ = [
    "ComputeElement",
    "Credential",
    "CredentialFile",
    "Intervention",
    "Queue",
    "QueueCE",
    "ResourceType",
    "Site",
    "SiteFamily",
    "State",
    "StrayPilot",
    "SubmitTemplate",
    "Switch",
    "Worker",
    "WorkerOutput",
    "WorkerRequest",
]
