"""Kubernetes, through kubectl and its current context."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from clusterctl.errors import Failed, OutcomeUnknown
from clusterctl.jobs.job import Handle, Job, Progress, State
from clusterctl.jobs.manifest import CONTAINER, ID_LABEL, Tree, manifest, new_id
from clusterctl.jobs.schedulers.base import JobSink, Reader, Scheduler
from clusterctl.jobs.schedulers.pod_logs import PodLogs

_HOPELESS = ("InvalidImageName", "ErrImageNeverPull", "ImagePullBackOff")
_IGNORED = {
    "queue": "queue",
    "modules": "modules",
    "resources": "resources",
    "env_prepend": "envPrepend",
    "env_append": "envAppend",
}


class Kubernetes(Scheduler):
    name = "kubernetes"
    id_pattern = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
    longest_pause = 5

    def render(self, job: Job) -> str:
        from clusterctl.output.yaml_text import yaml_text

        return yaml_text(manifest(job, new_id(job)))

    def check(self, job: Job, count: int) -> list[str]:
        ignored = [key for field, key in _IGNORED.items() if getattr(job.settings, field)]
        said = bool(ignored) and not job.schedulers.kubernetes.quiet
        return [f"Kubernetes has no use for: {', '.join(ignored)}."] * said

    def submit(self, job: Job) -> Handle:
        job_id = new_id(job)
        argv = ("kubectl", "create", "--filename=-", "--output=jsonpath={.metadata.namespace}")
        try:
            namespace = self._ask(*argv, stdin=json.dumps(manifest(job, job_id))).strip()
        except OutcomeUnknown as error:
            raise OutcomeUnknown(f"{error}; if the job was made, its id is {job_id}") from None
        kinds = "pods" if job.schedulers.kubernetes.mode == "pod" else "jobs,pods"
        return Handle(job_id, self.name, self.host.role, namespace=namespace, kinds=kinds)

    def progress(self, handles: Sequence[Handle]) -> dict[str, Progress]:
        objects = defaultdict(list)
        for selection in _selections(handles):
            for item in self._objects(selection):
                objects[item["metadata"]["labels"][ID_LABEL]].append(item)
        return {job_id: _progress(items) for job_id, items in objects.items()}

    def _objects(self, selection: Sequence[str]) -> list[Tree]:
        listed = self._ask("kubectl", "get", *selection, "--output=json")
        items: list[Tree] = json.loads(listed)["items"]
        return items

    def cancel(self, handles: Sequence[Handle]) -> None:
        for selection in _selections(handles):
            self._ask("kubectl", "delete", *selection, "--wait=false", "--ignore-not-found")

    def clean_up(self, handles: Sequence[Handle]) -> None:
        self.cancel([handle for handle in handles if not handle.cancelled])

    def reader(self, handles: Sequence[Handle], sink: JobSink) -> Reader:
        return PodLogs(self.host, handles, sink)

    def nodes(self) -> list[str]:
        try:
            listed = self._ask("kubectl", "get", "nodes", "--output=name")
        except Failed as error:
            raise Failed(f"-n needs the right to list the cluster's nodes: {error}") from None
        return [line.removeprefix("node/") for line in listed.split()]


def _selections(handles: Sequence[Handle]) -> Iterator[list[str]]:
    """By our label, so that an id never finds something that clusterctl did not make."""
    groups = defaultdict(list)
    for handle in handles:
        groups[handle.kinds, handle.namespace].append(handle.id)
    for (kinds, namespace), ids in groups.items():
        selector = f"--selector={ID_LABEL} in ({','.join(ids)})"
        yield [kinds, selector, *[f"--namespace={namespace}"] * bool(namespace)]


def _progress(items: list[Tree]) -> Progress:
    items = sorted(items, key=lambda item: item["metadata"]["creationTimestamp"])
    pods = {item["metadata"]["name"]: item for item in items if item["kind"] == "Pod"}
    states = [_of_pod(pod) for pod in pods.values()]
    started = tuple(name for name, pod in pods.items() if _main(pod).keys() - {"waiting"})
    latest = states[-1] if states else Progress(State.PENDING, reason="the Job has no Pod yet")
    job = next((item for item in items if item["kind"] == "Job"), None)
    return replace(_of_job(job, latest) if job else latest, pods=started)


def _of_job(job: Tree, latest: Progress) -> Progress:
    """A Job may try again, so only its own verdict ends it."""
    verdicts = {c["type"]: c for c in job["status"].get("conditions", ()) if c["status"] == "True"}
    if "Complete" in verdicts:
        return Progress.exited(0, node=latest.node)
    if "Failed" not in verdicts:
        return latest if latest.state.active else Progress(State.RUNNING, node=latest.node)
    if verdicts["Failed"].get("reason") == "DeadlineExceeded":
        return Progress(State.TIMEOUT, node=latest.node)
    if latest.state in (State.FAILED, State.TIMEOUT):
        return latest
    return Progress(State.FAILED, None, _why(verdicts["Failed"]), latest.node)


def _of_pod(pod: Tree) -> Progress:
    status, main, node = pod["status"], _main(pod), pod["spec"].get("nodeName", "")
    if status.get("reason") == "DeadlineExceeded":
        return Progress(State.TIMEOUT, node=node)
    if "deletionTimestamp" in pod["metadata"] and status["phase"] != "Succeeded":
        return Progress(State.CANCELLED, node=node)
    if ended := main.get("terminated"):
        why = "" if ended.get("reason") in ("Completed", "Error") else _why(ended)
        return Progress.exited(ended["exitCode"], why, node)
    if status["phase"] == "Failed":
        return Progress(State.FAILED, None, _why(status) or "an init container failed", node)
    if "running" in main:
        return Progress(State.RUNNING, node=node)
    unmet = (c for c in status.get("conditions", ()) if c["status"] == "False")
    cause: Tree = main.get("waiting") or next(unmet, {})
    state = State.STUCK if cause.get("reason") in _HOPELESS else State.PENDING
    return Progress(state, None, _why(cause), node)


def _main(pod: Tree) -> Tree:
    """The state of our container. Others may run on beside it."""
    containers = pod["status"].get("containerStatuses", ())
    return next((each["state"] for each in containers if each["name"] == CONTAINER), {})


def _why(fields: dict[str, Any]) -> str:
    return ": ".join(filter(None, (fields.get("reason"), fields.get("message"))))
