"""A job as a Kubernetes Pod or Job: the settings, then the passthrough, then the flags."""

import os
import re
from collections.abc import Container, Iterator
from typing import Any

from clusterctl.config.merge import BY_NAME, merge
from clusterctl.errors import UsageError, suggestion
from clusterctl.jobs import units
from clusterctl.jobs.job import Job
from clusterctl.value import Value

CONTAINER = "main"
ID_LABEL = "clusterctl/job"
_POD = {"apiVersion": "v1", "kind": "Pod"}
_JOB = {"apiVersion": "batch/v1", "kind": "Job"}

Tree = dict[str, Any]


class _Everything(Container[str]):
    def __contains__(self, setting: object) -> bool:
        return True


def new_id(job: Job) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", job.name.lower())[:40].strip("-")
    return f"{stem}-{os.urandom(4).hex()}"


def manifest(job: Job, job_id: str) -> Tree:
    own = job.schedulers.kubernetes
    pod = _pod(job, job_id)
    namespace = _given(namespace=own.namespace)
    identity = {"name": job_id, "labels": {ID_LABEL: job_id}}
    claimed = {"metadata": identity | (namespace if "namespace" in job.flags else {})}
    if own.mode == "pod":
        return _merged(_POD, {"metadata": namespace}, pod, claimed, _POD)
    # A Job lives where its Pod would have.
    if "namespace" in pod["metadata"]:
        namespace = {"namespace": pod["metadata"].pop("namespace")}
    generated = {"metadata": namespace, "spec": {"backoffLimit": 0, "template": pod}}
    whole = _merged(_JOB, generated, own.job, claimed, _JOB, {"spec": {"template": {}}})
    whole["spec"]["template"] = _with_flags(whole["spec"]["template"], job, job_id)
    return whole


def _pod(job: Job, job_id: str) -> Tree:
    generated = {
        "metadata": {"labels": {"app.kubernetes.io/managed-by": "clusterctl"}},
        "spec": {"restartPolicy": "Never", **_spec(job, _Everything())},
    }
    pod = _with_flags(_merged(generated, job.schedulers.kubernetes.kubernetes), job, job_id)
    if not _main(pod).get("image"):
        raise UsageError("a Kubernetes job needs an image; name it with --image")
    return pod


def _with_flags(pod: Tree, job: Job, job_id: str) -> Tree:
    claimed = _spec(job, job.flags)
    _refuse_nameless(pod)
    pod = _merged(pod, {"metadata": {"labels": {ID_LABEL: job_id}}, "spec": claimed})
    main, spec = _main(pod), pod["spec"]
    main.pop("args", None)
    # A variable has a value or a source, never both.
    for variable in _mappings(main.get("env")):
        if "valueFrom" in variable:
            from_flag = f"envVars.{variable.get('name')}" in job.flags
            variable.pop("valueFrom" if from_flag else "value", None)
    for volume, mount in _volumes(job):
        _put(spec, "volumes", "name", volume)
        _put(main, "volumeMounts", "mountPath", mount)
    return pod


def _refuse_nameless(pod: Tree) -> None:
    """Such a list cannot merge with ours, so what it says would never reach the API server."""
    for spec in _mappings([pod.get("spec")]):
        if not all(each.get("name") for each in _mappings(spec.get("containers"))):
            raise UsageError(
                "a container in jobs.schedulers.kubernetes has no name;"
                f' the job\'s own is "name: {CONTAINER}"'
            )


def _spec(job: Job, wanted: Container[str]) -> Tree:
    """What the `wanted` settings say about the Pod."""
    settings, time = job.settings, job.settings.time
    values = {
        "image": settings.image,
        "cpu": settings.cpu and units.cpu_quantity(settings.cpu),
        "mem": settings.mem and units.size(settings.mem, "i"),
        "time": time if not time or "$" in time else units.seconds(time),
        "workdir": _workdir(job),
        "pull": job.schedulers.kubernetes.defaults.image_pull_policy,
    }
    chosen = {name: value for name, value in values.items() if name in wanted}.get
    amounts = _given(cpu=chosen("cpu"), memory=chosen("mem"))
    container = _given(
        name=CONTAINER,
        image=chosen("image"),
        imagePullPolicy=chosen("pull"),
        command=[_literal(word) for word in job.command],
        workingDir=chosen("workdir"),
        env=[
            {"name": name, "value": _literal(text)}
            for name, text in settings.env_vars.items()
            if f"envVars.{name}" in wanted
        ],
        resources=amounts and {"requests": amounts, "limits": amounts},
    )
    return _given(nodeName=job.node, activeDeadlineSeconds=chosen("time"), containers=[container])


def _workdir(job: Job) -> str | None:
    """A relative one in the configuration is meant for the other schedulers."""
    workdir = job.settings.workdir or ""
    if workdir.startswith(("/", "${")):
        return workdir
    if "workdir" in job.flags:
        raise UsageError("--workdir must be an absolute path in the container")
    return None


def _literal(text: str) -> str:
    """Kubernetes replaces $(NAME) with a variable, and $$ with $."""
    if re.search(r"[\ud800-\udfff]", text):
        raise UsageError("Kubernetes takes only UTF-8 text, and an argument or a variable is not")
    return re.sub(r"\$(?=[$(])", "$$", text)


def _volumes(job: Job) -> Iterator[tuple[Tree, Tree]]:
    own = job.schedulers.kubernetes
    for number, text in enumerate(job.volumes, 1):
        found = re.fullmatch(r"(?:([^:]+):)?(/[^:]*)(?::(ro|rw))?", text)
        if not found:
            raise UsageError(f'--volume takes [NAME:]/PATH[:ro] or /HOST:/PATH[:ro], not "{text}"')
        source, path, access = found.groups()
        volume: Tree = {"name": f"volume-{number}"}
        if source is None:
            volume["emptyDir"] = {}
        elif source.startswith(("/", ".")):
            if not own.allow_host_path_mounts:
                raise UsageError(
                    f"--volume {text} would mount a directory of the node; to allow that, set"
                    " jobs.schedulers.kubernetes.allowHostPathMounts"
                )
            volume["hostPath"] = {"path": os.path.abspath(source)}
        elif source in own.volumes:
            volume = {"name": source, **own.volumes[source]}
        else:
            hint = suggestion(source, own.volumes) or " in jobs.schedulers.kubernetes.volumes"
            raise UsageError(f'there is no volume "{source}"{hint}')
        yield volume, _given(name=volume["name"], mountPath=path, readOnly=access == "ro")


def _put(parent: Tree, key: str, identity: str, item: Tree) -> None:
    others = (each for each in _mappings(parent.get(key)) if each.get(identity) != item[identity])
    parent[key] = [*others, item]


def _main(pod: Tree) -> Tree:
    return next(each for each in _mappings(pod["spec"]["containers"]) if each["name"] == CONTAINER)


def _mappings(items: object) -> list[Tree]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _given(**fields: object) -> Tree:
    return {key: value for key, value in fields.items() if value}


def _merged(first: Tree, *later: Tree) -> Tree:
    result = Value.of(first)
    for tree in later:
        result = merge(result, Value.of(tree), BY_NAME)
    whole: Tree = result.plain()
    return whole
