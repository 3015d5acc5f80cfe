"""Against a real API server and Job controller. The tests play the kubelet."""

import signal
import subprocess

import pytest

from tests.harness import PROGRAM, finish
from tests.lab.kubernetes import running_kubernetes
from tests.lab.programs import PATH, wait_until
from tests.lab.sshd import ADDRESSES, running_sshd

pytestmark = pytest.mark.xdist_group("kubernetes")

RUN = ("job", "run", "--image", "alpine")
SETTING = "--set=jobs.schedulers.kubernetes."


@pytest.fixture(scope="session")
def kubernetes_lab(_sealed_environment, tmp_path_factory):
    with running_kubernetes(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture
def lab(kubernetes_lab, clusterctl):
    kubernetes_lab.reset()
    clusterctl.environment["KUBECONFIG"] = str(kubernetes_lab.kubeconfig)
    return kubernetes_lab


@pytest.mark.parametrize("mode", ["pod", "job"])
def test_run_streams_the_log_exits_with_the_code_and_cleans_up(clusterctl, lab, mode):
    flags = ("--mode", mode, "--namespace", "burn-in", "--cpu", "0.5", "--mem", "1.5g", "--time=1h")
    process = clusterctl.start(*RUN, *flags, "--volume=/tmp", "-e", "A=a\nb", "--", "echo", "'x y")
    pod = lab.next_pod()
    (container,) = pod["spec"]["containers"]
    assert pod["metadata"]["namespace"] == "burn-in"
    assert (container["command"], container["env"][0]["value"]) == (["echo", "'x y"], "a\nb")
    assert container["resources"]["limits"] == {"cpu": "500m", "memory": "1536Mi"}
    lab.start(pod, b"one\none\n")
    assert process.stdout.read(8) == b"one\none\n"
    lab.write(pod, b"one\nno newline")
    lab.end(pod, 3, "Error")
    result = finish(process)
    assert (result.code, result.out) == (3, "one\nno newline")
    wait_until(lambda: not lab.all("pods") + lab.all("jobs"), "the clean-up", seconds=120)


@pytest.mark.parametrize("flag", ["--keep", f"{SETTING}cleanup=false"])
def test_a_kept_pod_can_be_read_and_deleted_later(clusterctl, lab, flag):
    process = clusterctl.start(*RUN, flag, f"{SETTING}quiet=true", "-o", "json", "--", "true")
    lab.start(pod := lab.next_pod(), b"done\n")
    lab.end(pod, 0)
    result = finish(process)
    assert (result.code, result.err, result.json()["stdout"]) == (0, "", "done\n")
    assert clusterctl("job", "logs", result.json()["id"]).out == "done\n"
    assert clusterctl("job", "cancel", result.json()["id"]).code == 0
    assert not lab.all("pods")


@pytest.mark.parametrize("mode", ["pod", "job"])
def test_a_pod_that_never_starts_is_withdrawn_even_with_keep(clusterctl, lab, mode):
    result = clusterctl(*RUN, "--keep", "--mode", mode, f"{SETTING}timeout=1", "--", "true")
    assert (result.code, "did not start within 1s" in result.err) == (1, True)
    assert "Kept" not in result.err
    wait_until(lambda: not lab.all("pods") + lab.all("jobs"), "the clean-up", seconds=120)


def test_a_job_that_tries_again_shows_each_attempt(clusterctl, lab):
    process = clusterctl.start(*RUN, "--mode=job", f"{SETTING}job.spec.backoffLimit=1", "--", "id")
    for code in (1, 0):
        lab.start(pod := lab.next_pod(), f"exit {code}\n".encode())
        lab.end(pod, code)
    result = finish(process)
    assert (result.code, result.out) == (0, "exit 1\nexit 0\n")


def test_kubectl_can_run_on_a_roles_host(clusterctl, lab, tmp_path):
    del clusterctl.environment["KUBECONFIG"]
    variables = f'KUBECONFIG={lab.kubeconfig} "PATH={PATH}"'
    with running_sshd(tmp_path / "sshd", environment=variables) as sshd:
        roles = {"login": {"host": ADDRESSES[0]}}
        clusterctl.site(ssh=sshd.settings(), hosts=roles, jobs={"role": "login"})
        process = clusterctl.start(*RUN, "--", "true")
        lab.start(pod := lab.next_pod(), b"from afar\n")
        assert process.stdout.readline() == b"from afar\n"
        lab.end(pod, 0)
        result = finish(process)
    assert (result.code, result.out, lab.all("pods")) == (0, "", [])


def test_an_image_that_cannot_be_pulled_fails_at_once(clusterctl, lab):
    process = clusterctl.start(*RUN, "--", "true")
    lab.report(lab.next_pod(), "Pending", waiting={"reason": "ImagePullBackOff", "message": "404"})
    result = finish(process)
    assert (result.code, "ImagePullBackOff: 404" in result.err) == (1, True)
    assert not lab.all("pods")


def test_ctrl_c_deletes_the_pod(clusterctl, lab):
    process = clusterctl.start(*RUN, "-n", "node01", "--", "sleep", "600")
    pod = lab.next_pod()
    assert pod["spec"]["nodeName"] == "node01"
    lab.start(pod, b"started\n")
    assert process.stdout.readline() == b"node01: started\n"
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    assert "deletionTimestamp" in lab.all("pods")[0]["metadata"]


def test_a_pod_whose_log_cannot_be_read_is_kept(clusterctl, lab):
    process = clusterctl.start(*RUN, "-n", "node01", "-o", "json", "--", "true")
    lab.end(lab.next_pod(), 0)
    result = finish(process)
    assert (result.code, result.by_node("exitCode")) == (1, {"node01": 0})
    assert "kubectl" in result.by_node("error")["node01"]
    assert len(lab.all("pods")) == 1


def test_a_pod_whose_log_cannot_be_printed_is_not_taken_for_shown(clusterctl, lab):
    with open("/dev/full", "w") as full:
        argv, pipe = [*PROGRAM, *RUN, "--", "true"], subprocess.PIPE
        process = subprocess.Popen(argv, env=clusterctl.environment, stdout=full, stderr=pipe)
    with process:
        lab.start(lab.next_pod(), b"precious\n")
        complaint = process.communicate(timeout=120)[1]
    assert (bool(process.returncode), b"Traceback" in complaint) == (True, False)
    assert len(lab.all("pods")) == 1


def test_the_server_checks_the_passthrough(clusterctl, lab):
    result = clusterctl(*RUN, f"{SETTING}kubernetes.spec.tolerashuns=[]", "--", "true")
    assert (result.code, 'unknown field "spec.tolerashuns"' in result.err) == (1, True)
    assert not lab.all("pods")


def test_an_id_finds_only_what_clusterctl_made(clusterctl, lab):
    spec = {"containers": [{"name": "main", "image": "postgres"}]}
    lab.call("POST", "api/v1/namespaces/default/pods", {"metadata": {"name": "db"}, "spec": spec})
    assert clusterctl("job", "cancel", "db", "--scheduler", "kubernetes").code == 1
    job_id = clusterctl(
        "job", "submit", "--image=i", "--namespace=burn-in", "--", "true"
    ).out.strip()
    assert clusterctl("job", "status", job_id, "-o", "json").json()["state"] == "pending"
    assert clusterctl("job", "cancel", job_id).code == 0
    assert clusterctl("job", "status", job_id, "-o", "json").json()["state"] == "cancelled"
    assert [pod["metadata"]["name"] for pod in lab.all("pods")] == ["db"]
