"""A real kube-apiserver with etcd and the Job controller. A test plays the kubelet."""

import json
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import urllib3

from tests.lab.programs import free_port, listening, require, server, wait_until

NODE = "node01"
NAMESPACES = ("default", "burn-in")
_TOKEN = "only-for-this-test"
_KINDS = {"pods": "api/v1", "jobs": "apis/batch/v1"}


class Kubernetes:
    def __init__(self, directory, port):
        self.directory = directory
        self.kubeconfig = directory / "kubeconfig"
        self.logs = {}
        """What the kubelet serves as each pod's output."""
        self._http = urllib3.HTTPSConnectionPool(
            "127.0.0.1", port, ca_certs=str(directory / "tls.crt"), retries=False
        )

    def call(self, method, path, body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": f"application/{kind}"}
        answer = self._http.request(method, f"/{path}", json=body, headers=headers)
        assert answer.status < 300, answer.data
        return answer.json()

    def ready(self):
        headers = {"Authorization": f"Bearer {_TOKEN}"}
        return self._http.request("GET", "/readyz", headers=headers).status == 200

    def all(self, kind):
        return self.call("GET", f"{_KINDS[kind]}/{kind}")["items"]

    def next_pod(self):
        """Wait for a pod that the kubelet has not seen."""

        def fresh():
            return [pod for pod in self.all("pods") if pod["status"]["phase"] == "Pending"]

        return wait_until(fresh, "a pod")[0]

    def start(self, pod, output=b""):
        self.write(pod, output)
        if "nodeName" not in pod["spec"]:
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": NODE}}
            self.call("POST", f"{_path(pod)}/binding", binding)
        self.report(pod, "Running", running={})

    def write(self, pod, output):
        """The lines share one time, as those of one write do."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z ").encode()
        lines = self.logs.setdefault(pod["metadata"]["name"], [])
        lines += [now + line for line in output.splitlines(keepends=True)]

    def end(self, pod, exit_code, reason="Completed"):
        phase = "Failed" if exit_code else "Succeeded"
        self.report(pod, phase, terminated={"exitCode": exit_code, "reason": reason})

    def report(self, pod, phase, **state):
        container = {"name": "main", "image": "i", "imageID": "", "ready": False, "state": state}
        status = {"phase": phase, "containerStatuses": [container | {"restartCount": 0}]}
        self.call("PATCH", f"{_path(pod)}/status", {"status": status})

    def reset(self):
        for namespace in NAMESPACES:
            for kind in ("jobs", "pods"):
                query = "gracePeriodSeconds=0&propagationPolicy=Background"
                self.call("DELETE", f"{_KINDS[kind]}/namespaces/{namespace}/{kind}?{query}")
        wait_until(lambda: not self.all("pods"), "the pods to go")


def _path(pod):
    return "api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


@contextmanager
def _kubelet(lab):
    """Serves /containerLogs/NAMESPACE/POD/CONTAINER, which the API server asks nodes for."""

    class Logs(BaseHTTPRequestHandler):
        def do_GET(self):
            """A log that is followed breaks off at once, as it may at any time."""
            lines = lab.logs.get(self.path.split("/")[3])
            query = dict(parse_qsl(self.path.partition("?")[2]))
            assert query["timestamps"] == "true"
            since = query.get("sinceTime", "")[:19].encode()
            self.send_response(500 if lines is None else 200)
            self.end_headers()
            self.wfile.write(b"".join(line for line in lines or () if line >= since))

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.directory / "tls.crt", lab.directory / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Logs) as kubelet:
        kubelet.socket = tls.wrap_socket(kubelet.socket, server_side=True)
        threading.Thread(target=kubelet.serve_forever, daemon=True).start()
        try:
            yield kubelet.server_port
        finally:
            kubelet.shutdown()


def _write_files(directory, port):
    certificate = ["-subj", "/CN=lab", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", directory / "tls.key", "-out", directory / "tls.crt"]
    argv = [require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    subprocess.run([*argv, *certificate, *files], check=True, capture_output=True)
    (directory / "tokens").write_text(f"{_TOKEN},admin,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "tls.crt"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": _TOKEN}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
        "current-context": "lab",
    }
    (directory / "kubeconfig").write_text(json.dumps(kubeconfig))


@contextmanager
def running_kubernetes(directory):
    require("kubectl")
    port, store, peer = free_port(), free_port(), free_port()
    _write_files(directory, port)
    lab = Kubernetes(directory, port)
    with ExitStack() as stack:
        stack.callback(lab._http.close)

        def start(program, **options):
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
            log = directory / f"{program}.log"
            stack.enter_context(server([require(program), *flags], log, cwd=directory))

        start(
            "etcd",
            data_dir="etcd",
            listen_client_urls=f"http://127.0.0.1:{store}",
            advertise_client_urls=f"http://127.0.0.1:{store}",
            listen_peer_urls=f"http://127.0.0.1:{peer}",
        )
        start(
            "kube-apiserver",
            etcd_servers=f"http://127.0.0.1:{store}",
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            tls_cert_file="tls.crt",
            tls_private_key_file="tls.key",
            token_auth_file="tokens",
            service_account_issuer="lab",
            service_account_key_file="tls.key",
            service_account_signing_key_file="tls.key",
            service_cluster_ip_range="127.73.0.0/24",
            disable_admission_plugins="ServiceAccount",
        )
        what = f"kube-apiserver, see {directory}"
        wait_until(lambda: listening("127.0.0.1", port) and lab.ready(), what, seconds=240)
        start(
            "kube-controller-manager",
            kubeconfig=lab.kubeconfig,
            controllers="job,garbagecollector",
            leader_elect="false",
            secure_port=0,
        )
        lab.call("POST", "api/v1/namespaces", {"metadata": {"name": NAMESPACES[1]}})
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": stack.enter_context(_kubelet(lab))}},
        }
        lab.call("POST", "api/v1/nodes", {"metadata": {"name": NODE}, "status": status})
        yield lab
