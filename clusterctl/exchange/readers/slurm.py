"""The nodes, features and partitions of a slurm.conf. No Slurm client reads one offline."""

import glob
import os
import re
from collections.abc import Iterator

from clusterctl import nodeset
from clusterctl.errors import UsageError
from clusterctl.exchange.findings import Findings
from clusterctl.exchange.readers.files import read_text

_PAIR = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|(\S*))')
_SYNONYMS = {"feature": "features", "procs": "cpus"}
_HARDWARE = ("cpus", "sockets", "corespersocket", "threadspercore", "realmemory", "gres")

_Line = dict[str, str]


def read(file: str, findings: Findings) -> None:
    lines = list(_lines(file, (), {}))
    partitions, features = findings.groups["partition"], findings.groups["feature"]
    everything: set[str] = set()
    for place, line in _of_kind(lines, "nodename"):
        with findings.reading(place):
            names = _add_nodes(place, line, findings)
            everything.update(names)
            for feature in filter(None, line.get("features", "").split(",")):
                features[feature].update(names)
    sets = {"all": everything}

    def members(line: _Line) -> set[str]:
        listed = line.get("nodes", "").strip().lower()
        words = [word for _, word in nodeset.terms(listed)] if listed else []
        found = {name for word in words for name in sets.get(word, nodeset.expand_operand(word))}
        if unknown := found - everything:
            raise UsageError(f"no NodeName line defines {nodeset.fold(unknown)}")
        return found

    for place, line in _of_kind(lines, "nodeset"):
        with findings.reading(place):
            found = members(line) | features.get(line.get("features", ""), set())
            findings.groups["nodeset"][line["nodeset"]] = sets[line["nodeset"].lower()] = found
    for place, line in _of_kind(lines, "partitionname"):
        with findings.reading(place):
            partitions[line["partitionname"]] = members(line)


def _lines(file: str, including: tuple[str, ...], seen: _Line) -> Iterator[tuple[str, _Line]]:
    """Each line's place and settings, with included files in their place. Fills `seen`."""
    if os.path.realpath(file) in including:
        raise UsageError(f"{file}: includes itself")
    pending = ""
    for number, text in enumerate([*read_text(file, errors="replace").split("\n"), ""], 1):
        pending += re.sub(r"(?<!\\)#.*", "", text).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        line, pending, place = pending.strip(), "", f"{file}:{number}"
        if include := re.fullmatch(r"include\s+(\S+)", line, re.IGNORECASE):
            pattern = include[1].replace("%c", seen.get("clustername", "%c").lower())
            for path in _included(pattern, file, place):
                yield from _lines(path, (*including, os.path.realpath(file)), seen)
        elif pairs := [(key.lower(), a or b) for key, a, b in _PAIR.findall(line)]:
            if pairs[0][0] in ("nodename", "partitionname") and (
                rest := _PAIR.sub("", line).split()
            ):
                raise UsageError(f'{place}: "{rest[0]}" is not of the form Key=Value')
            seen.update(pairs)
            yield place, {_SYNONYMS.get(key, key): value for key, value in pairs}


def _included(pattern: str, file: str, place: str) -> list[str]:
    """A copy of the controller's directory still names the controller's paths."""
    here = glob.escape(os.path.dirname(file))
    parts = pattern.split("/")
    for start in range(len(parts)):
        if found := sorted(glob.glob(os.path.join(here, "/".join(parts[start:])))):
            return found
    raise UsageError(f"{place}: cannot find {pattern}; put it beside this file")


def _of_kind(lines: list[tuple[str, _Line]], kind: str) -> Iterator[tuple[str, _Line]]:
    """The lines that start with `kind`, with the defaults that hold at each."""
    defaults: _Line = {}
    for place, line in lines:
        if next(iter(line)) != kind:
            continue
        if line[kind].upper() == "DEFAULT":
            defaults = defaults | line
        else:
            yield place, defaults | line


def _add_nodes(place: str, line: _Line, findings: Findings) -> list[str]:
    hardware = [(key, line[key]) for key in _HARDWARE if key in line]
    findings.add(place, line["nodename"], hardware)
    names = nodeset.expand_as_written(line["nodename"].lower())
    for key, spelled in (("nodeaddr", "NodeAddr"), ("nodehostname", "NodeHostname")):
        values = nodeset.expand_as_written(line[key].lower()) if line.get(key) else names
        if len(values) != len(names):
            raise UsageError(f"{spelled} has {len(values)} values for {len(names)} nodes")
        for name, value in zip(names, values, strict=True):
            if key == "nodeaddr" and nodeset.ip_address(value):
                findings.add(place, name, [("address", value)])
            elif value != name:
                findings.add(place, name, [(key, value)])
                findings.notes.append(
                    f"{spelled} gives some nodes another name, kept as the attribute {key}."
                    " clusterctl does not connect to it: check naming.rules."
                )
    return names
