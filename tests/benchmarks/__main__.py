"""Prints the table of docs/performance.md. Each bench_NAME.py yields rows from `rows`."""

import os
import resource
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# In a network namespace with nothing but loopback, one server can listen on every 127.x.y.z.
if "IN_BENCHMARK_NAMESPACE" not in os.environ:
    os.environ["IN_BENCHMARK_NAMESPACE"] = "1"
    os.execvp("unshare", ["unshare", "--net", sys.executable, "-m", __package__, *sys.argv[1:]])
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
print("| Work | Compared with | clusterctl | Other | Ratio | Target |\n" + "| --- " * 6 + "|")
for name in sys.argv[1:] or every:
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        for row in import_module(f"{__package__}.bench_{name}").rows(Path(directory)):
            print(row, flush=True)
