"""Rewrites the files that are derived from the source. A test fails when one is stale."""

from pathlib import Path

from clusterctl.config.schema_source import schema_files
from tests.field_reference import field_reference

ROOT = Path(__file__).parents[1]


def generated_files():
    schemas = schema_files()
    files = {ROOT / "schemas" / name: text for name, text in schemas.items()}
    files[ROOT / "docs/fields.md"] = field_reference(schemas)
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
