import pytest

from clusterctl import yamlfile
from clusterctl.config.schema import KINDS, child, schema_of
from tests.lab.programs import ROOT


@pytest.mark.parametrize("name", ["minimal", "site"])
def test_example_validates(clusterctl, name):
    result = clusterctl("config", "validate", "--config", ROOT / "examples" / name, "-o", "json")
    assert (result.json()["valid"], result.err) == (True, "")


def fields_of(schema, value=None):
    """The fields with an effect that a schema has, or that `value` uses.

    A field that the model defines once and uses in several places counts once.
    """
    if value is None:
        steps = [(step, None) for step in (*schema.get("properties", ()), "NAME", 0)]
    else:
        steps = value.children()
    for step, item in steps:
        if (field := child(schema, step)) and "x-no-effect" not in field:
            if step in schema.get("properties", ()) and "properties" not in field:
                yield step, field.get("description")
            yield from fields_of(field, item)


def test_the_example_site_uses_every_field_that_has_an_effect():
    used = {
        field
        for path in (ROOT / "examples/site").glob("*.yaml")
        for document in yamlfile.parse(path.read_bytes(), path.name)
        for field in fields_of(schema_of(document.text("kind")), document)
    }
    assert {field for kind in KINDS for field in fields_of(schema_of(kind))} - used == set()
