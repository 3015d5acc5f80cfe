"""Builds the web site from docs/, schemas/ and the commands' help. Usage: build.py FOLDER"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from picture import tour_picture
from reference import command_reference
from ruamel.yaml import YAML

HERE = Path(__file__).resolve().parent
SCHEMAS = "schemas/v1alpha1"
"""Editors are pointed at this path, so it changes only with the apiVersion."""

# Every page of docs/ is listed. One that is not named here is a guide.
START = ("index", "first-run", "coming-from")
REFERENCE = (
    "commands",
    "configuration",
    "fields",
    "api",
    "safety",
    "security",
    "limits",
    "performance",
    "architecture",
)


def build(output):
    with tempfile.TemporaryDirectory() as place:
        docs = Path(shutil.copytree(HERE.parent / "docs", Path(place, "docs")))
        shutil.copytree(HERE.parent / "schemas", docs / SCHEMAS)
        shutil.copy(HERE / "style.css", docs)
        (docs / "commands.md").write_text(command_reference())
        (docs / "tour.svg").write_text(tour_picture())
        for page in docs.glob("*.md"):
            page.write_text(_without_links_to_the_source(page.read_text()))
        sections = _sections(docs)
        with open(docs / "index.md", "a") as index:
            index.write(_contents(sections))
        settings = YAML(typ="safe").load(HERE / "settings.yaml")
        settings["nav"] = [
            {heading: [{_title(page): page.name} for page in pages]}
            for heading, pages in sections.items()
        ]
        Path(place, "mkdocs.yml").write_text(json.dumps(settings))
        subprocess.run(
            [sys.executable, "-m", "zensical", "build", "--strict"], cwd=place, check=True
        )
        if (output / SCHEMAS).is_dir():
            shutil.rmtree(output)
        shutil.copytree(Path(place, "site"), output, dirs_exist_ok=True)


def _without_links_to_the_source(text):
    return re.sub(r"\[([^\]]*)\]\(\.\./[^)]*\)", r"\1", text)


def _title(page):
    return re.search(r"^# (.*)", page.read_text(), re.MULTILINE)[1].replace("`", "")


def _sections(docs):
    pages = {page.stem: page for page in docs.glob("*.md")}
    start, reference = ([pages.pop(s) for s in stems if s in pages] for stems in (START, REFERENCE))
    return {"Start": start, "Guides": sorted(pages.values(), key=_title), "Reference": reference}


def _contents(sections):
    return "".join(
        f"\n## {heading}\n\n" + "".join(f"- [{_title(p)}]({p.name})\n" for p in sections[heading])
        for heading in ("Guides", "Reference")
    )


if __name__ == "__main__":
    build(Path(sys.argv[1]))
