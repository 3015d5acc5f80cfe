import pytest

from tests.lab.programs import ROOT


@pytest.mark.parametrize("name", ["minimal", "site"])
def test_example_validates(clusterctl, name):
    result = clusterctl("config", "validate", "--config", ROOT / "examples" / name, "-o", "json")
    assert result.json()["valid"]
