import json
import subprocess
import sys

from clusterctl.commands import catalog
from tests.lab.programs import ROOT


def test_the_site_has_every_page_command_and_schema(tmp_path):
    """The build is strict, so a broken link in the manual fails it."""
    site = tmp_path / "built"
    subprocess.run([sys.executable, ROOT / "site/build.py", site], check=True)
    front, searchable = (site / "index.html").read_text(), (site / "search.json").read_text()
    for page in {page.stem for page in (ROOT / "docs").glob("*.md")} - {"index"}:
        assert f'{page}/"' in front
        assert f'"{page}/' in searchable
    reference = (site / "commands/index.html").read_text()
    assert [name for name in catalog.COMMANDS if f"clusterctl {name} " not in reference] == []
    for schema in (ROOT / "schemas").iterdir():
        served = site / "schemas/v1alpha1" / schema.name
        assert json.loads(served.read_text()) == json.loads(schema.read_text())
    assert "$ clusterctl config validate" in (site / "tour.svg").read_text()
