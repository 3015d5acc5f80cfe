"""Rewrites the files that are derived from the source. A test fails when one is stale."""

from pathlib import Path

from clusterctl.config.schema_source import schema_files

ROOT = Path(__file__).parents[1]


def generated_files():
    return {ROOT / "schemas" / name: text for name, text in schema_files().items()}


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
