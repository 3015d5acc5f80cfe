"""What is sent to Kubernetes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.jobs.manifest import _literal

PASSTHROUGH = {
    "metadata": {"labels": {"team": "bioinf"}},
    "spec": {
        "serviceAccountName": "runner",
        "nodeSelector": {"kubernetes.io/arch": "amd64"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "imagePullSecrets": [{"name": "regcred"}],
        "notAField": {"anything": [1]},
        "containers": [{"name": "main", "securityContext": {"allowPrivilegeEscalation": False}}],
    },
}


def configure(project, profiles=None, **settings):
    profiles = {name: {"schedulers.kubernetes": each} for name, each in (profiles or {}).items()}
    project.write(schedulers={"kubernetes": settings}, profiles=profiles)


def main(pod):
    return pod["spec"]["containers"][0]


def test_without_configuration_it_is_a_pod_that_runs_once(project):
    pod = project.manifest(command=["echo", "a b"])
    assert (pod["kind"], pod["spec"]["restartPolicy"]) == ("Pod", "Never")
    assert main(pod) == {"name": "main", "image": "alpine", "command": ["echo", "a b"]}
    settings = project.explain("--image", "alpine", "--", "true")["schedulers"]["kubernetes"]
    assert settings.items() >= {"mode": "pod", "timeout": 300, "cleanup": True}.items()


def test_container_defaults_apply_where_no_flag_is_given(project):
    defaults = {"cpus": "0.5", "memory": "2g", "imagePullPolicy": "Never", "workdir": "/w"}
    configure(project, namespace="lab", defaults=defaults | {"env": {"A": "$HOME", "B": 1}})
    pod = project.manifest("--reveal")
    amounts = {"cpu": "500m", "memory": "2Gi"}
    assert pod["metadata"]["namespace"] == "lab"
    assert main(pod)["resources"] == {"requests": amounts, "limits": amounts}
    assert (main(pod)["imagePullPolicy"], main(pod)["workingDir"]) == ("Never", "/w")
    flags = "--cpu 2 --mem 512m --pull always --workdir /x -e B=2 --namespace other --time 1m"
    pod = project.manifest("--reveal", *flags.split())
    assert pod["metadata"]["namespace"] == "other"
    assert pod["spec"]["activeDeadlineSeconds"] == 60
    assert main(pod)["resources"]["limits"] == {"cpu": "2", "memory": "512Mi"}
    assert (main(pod)["imagePullPolicy"], main(pod)["workingDir"]) == ("Always", "/x")
    assert main(pod)["env"] == [{"name": "A", "value": "$HOME"}, {"name": "B", "value": "2"}]


@pytest.mark.parametrize(
    ("typed", "quantity"),
    [("1073741824", "1073741824"), ("8000000b", "8000000"), ("65536k", "65536Ki"), ("2GB", "2Gi")],
)
def test_flags_take_dockers_units(project, typed, quantity):
    limits = main(project.manifest("--mem", typed, "--cpu", ".5"))["resources"]["limits"]
    assert limits == {"cpu": "500m", "memory": quantity}


def test_only_a_volumes_file_mode_becomes_a_number(project):
    keys = {"secret": {"items": [{"key": "a", "mode": "0400"}]}}
    share = {"csi": {"volumeAttributes": {"mode": "0777"}}}
    configure(project, defaults={"env": {"mode": "0644"}}, volumes={"keys": keys, "share": share})
    pod = project.manifest("--volume", "keys:/a", "--volume", "share:/b")
    assert main(pod)["env"] == [{"name": "mode", "value": "0644"}]
    assert pod["spec"]["volumes"][0]["secret"]["items"][0]["mode"] == 0o400
    assert pod["spec"]["volumes"][1] == {"name": "share", **share}


def test_a_container_without_a_name_is_not_dropped_in_silence(project):
    configure(project, kubernetes={"spec": {"containers": [{"securityContext": {"runAsUser": 5}}]}})
    assert '"name: main"' in project.refusal("job", "run", "--dry-run", "--image=i", "--", "id")


def test_passthrough_cannot_change_what_is_made(project):
    configure(project, kubernetes={"kind": "Secret"}, job={"kind": "CronJob"})
    assert [project.manifest("--mode", mode)["kind"] for mode in ("pod", "job")] == ["Pod", "Job"]


def test_container_defaults_lie_between_the_defaults_and_a_type(project):
    project.write(
        defaults={"cpu": 1, "mem": "1G", "workdir": "."},
        types={"big": {"cpu": 8}},
        schedulers={"kubernetes": {"defaults": {"cpus": 2, "memory": 1048576}}},
    )
    container = main(project.manifest("--type", "big"))
    assert container["resources"]["limits"] == {"cpu": "8", "memory": "1048576"}
    assert "workingDir" not in container
    assert project.explain("--scheduler", "slurm", "--", "true")["cpu"] == 1


def test_passthrough_is_unchecked_and_moves_under_the_jobs_template(project):
    job = {"spec": {"backoffLimit": 2, "ttlSecondsAfterFinished": 3600}}
    configure(project, kubernetes=PASSTHROUGH, job=job)
    pod, whole = project.manifest(), project.manifest("--mode", "job")
    assert pod["metadata"]["labels"]["team"] == "bioinf"
    assert pod["spec"] == PASSTHROUGH["spec"] | {
        "restartPolicy": "Never",
        "containers": [main(PASSTHROUGH) | {"image": "alpine", "command": ["true"]}],
    }
    template = whole["spec"].pop("template")
    assert (whole["kind"], whole["spec"]) == ("Job", job["spec"])
    assert template["spec"] == pod["spec"]
    assert template["metadata"]["labels"]["team"] == "bioinf"


def test_named_lists_merge_and_others_are_replaced_in_every_layer(project):
    site = {"namespace": "lab", "kubernetes": PASSTHROUGH}
    selector = {"nvidia.com/gpu.present": "true"}
    gpu = {"jobs.schedulers.kubernetes.kubernetes.spec": {"nodeSelector": selector}}
    project.site(jobs={"schedulers": {"kubernetes": site}}, profiles={"gpu": gpu})
    limit = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    later = {"tolerations": [{"key": "other"}], "imagePullSecrets": [{"name": "second"}]}
    profile = {
        "defaults": {"cpus": "8", "memory": "32g"},
        "kubernetes": {"spec": {"tolerations": [], "containers": [limit]}},
    }
    configure(project, {"gpu": profile}, kubernetes={"spec": later})
    pod = project.manifest()
    assert pod["metadata"]["namespace"] == "lab"
    assert pod["spec"]["tolerations"] == [{"key": "other"}]
    assert pod["spec"]["imagePullSecrets"] == [{"name": "regcred"}, {"name": "second"}]
    pod = project.manifest("--profile", "gpu")
    assert pod["spec"]["tolerations"] == []
    assert pod["spec"]["nodeSelector"] == {"kubernetes.io/arch": "amd64"} | selector
    assert main(pod)["resources"]["limits"] == {"cpu": "8", "memory": "32Gi", "nvidia.com/gpu": 1}
    assert main(pod)["securityContext"] == {"allowPrivilegeEscalation": False}


@pytest.mark.parametrize("where", ["pod", "job", "template"])
def test_passthrough_beats_the_settings_and_never_a_flag(project, where):
    secret = {"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
    container = {
        "name": "main",
        "image": "other",
        "args": ["extra"],
        "workingDir": "/passthrough",
        "env": [{"name": "FOO", **secret}, {"name": "BAR", **secret}],
        "resources": {"limits": {"cpu": "9", "memory": "9Gi"}},
        "volumeMounts": [{"name": "theirs", "mountPath": "/data"}],
    }
    pod = {"metadata": {"namespace": "other"}, "spec": {"containers": [container]}}
    section = {"job": {"spec": {"template": pod}}} if where == "template" else {"kubernetes": pod}
    configure(project, defaults={"memory": "1g", "workdir": "/w", "env": {"BAR": "1"}}, **section)
    flags = "-e FOO=bar --cpu 1 --namespace mine --volume /data --mode"
    whole = project.manifest(*flags.split(), "pod" if where == "pod" else "job")
    assert whole["metadata"]["namespace"] == "mine"
    assert main(whole["spec"].get("template", whole)) == {
        "name": "main",
        "image": "alpine",
        "command": ["true"],
        "workingDir": "/passthrough",
        "env": [{"name": "BAR", **secret}, {"name": "FOO", "value": "bar"}],
        "resources": {
            "requests": {"cpu": "1", "memory": "1Gi"},
            "limits": {"cpu": "1", "memory": "9Gi"},
        },
        "volumeMounts": [{"name": "volume-1", "mountPath": "/data"}],
    }


@pytest.mark.parametrize(
    "odd", ["{spec: 1}", "{metadata: []}", "{spec: {containers: [1]}}", "{spec: {containers: []}}"]
)
@pytest.mark.parametrize("mode", ["pod", "job"])
def test_passthrough_of_any_shape_still_gives_a_manifest(project, odd, mode):
    project.write(f"schedulers: {{kubernetes: {{kubernetes: {odd}, job: {odd}}}}}")
    whole = project.manifest("--mode", mode)
    assert main(whole["spec"].get("template", whole))["command"] == ["true"]


def test_only_our_own_settings_become_numbers_and_booleans(project, monkeypatch):
    monkeypatch.setenv("N", "3")
    configure(
        project, timeout="${N}", cleanup="${C:-false}", job={"spec": {"backoffLimit": "${N}"}}
    )
    own = project.explain("--reveal", "--image", "i", "--", "true")["schedulers"]["kubernetes"]
    assert (own["timeout"], own["cleanup"]) == (3, False)
    assert project.manifest("--mode", "job", "--reveal")["spec"]["backoffLimit"] == "3"


def test_volumes_are_named_or_empty_and_host_paths_need_permission(project):
    text = "schedulers: {kubernetes: {volumes: {keys: {secret: {defaultMode: 0640}}}}}"
    project.write(text)
    pod = project.manifest("--volume", "keys:/a:ro", "--volume", "keys:/b", "--volume", "/scratch")
    assert pod["spec"]["volumes"] == [
        {"name": "keys", "secret": {"defaultMode": 0o640}},
        {"name": "volume-3", "emptyDir": {}},
    ]
    assert main(pod)["volumeMounts"] == [
        {"name": "keys", "mountPath": "/a", "readOnly": True},
        {"name": "keys", "mountPath": "/b"},
        {"name": "volume-3", "mountPath": "/scratch"},
    ]
    for volume, message in (
        ("/etc:/host", "allowHostPathMounts"),
        ("./here:/host", "allowHostPathMounts"),
        ("kyes:/a", 'did you mean "keys"?'),
        ("keys:a", "--volume takes"),
    ):
        argv = ("job", "run", "--dry-run", "--image", "i", "--volume", volume, "--", "true")
        assert message in project.refusal(*argv)
    configure(project, allowHostPathMounts=True)
    volumes = project.manifest("--volume", "/etc:/host")["spec"]["volumes"]
    assert volumes == [{"name": "volume-1", "hostPath": {"path": "/etc"}}]


@given(st.text("$()A "))
def test_text_survives_the_kubelets_expansion(text):
    def expand(found):
        return "$" if found[0] == "$$" else "expanded"

    assert re.sub(r"\$\$|\$\([^)]*\)", expand, _literal(text)) == text
