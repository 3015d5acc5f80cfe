"""A genders file, as nodeattr reads it."""

from clusterctl.exchange.findings import Findings
from clusterctl.exchange.readers.files import ask_tool, read_text
from clusterctl.exchange.readers.variables import add_hosts


def read(file: str, findings: Findings) -> None:
    text = read_text(file, errors="replace") + "\n"

    def nodeattr(option: str) -> str:
        return ask_tool(
            ["nodeattr", "-f", "/dev/stdin", option], file, package="genders", stdin=text
        )

    # Only this one names the line of a mistake.
    nodeattr("--parse-check")
    hosts = {}
    for line in nodeattr("--expand").splitlines():
        name, _, listed = line.partition(" ")
        hosts[name] = dict(item.partition("=")[::2] for item in listed.strip().split(",") if item)
    for host, names in add_hosts(file, hosts, findings).items():
        for key in (key for key, value in hosts[host].items() if not value):
            findings.groups["genders"][key].update(names)
