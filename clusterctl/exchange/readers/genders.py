"""A genders file, as nodeattr reads it."""

from clusterctl.exchange.findings import Findings
from clusterctl.exchange.readers.files import ask_tool, read_text


def read(file: str, findings: Findings) -> None:
    text = read_text(file) + "\n"

    def nodeattr(option: str) -> str:
        return ask_tool(
            ["nodeattr", "-f", "/dev/stdin", option], file, package="genders", stdin=text
        )

    # Only this one names the line of a mistake.
    nodeattr("--parse-check")
    for line in nodeattr("--expand").splitlines():
        name, _, listed = line.partition(" ")
        attributes = [item.partition("=") for item in listed.strip().split(",") if item]
        place = f"{file} ({name})"
        with findings.reading(place):
            names = findings.add(place, name, ((key, value) for key, _, value in attributes))
            for key, has_value, _ in attributes:
                if not has_value:
                    findings.groups["genders"][key].update(names)
