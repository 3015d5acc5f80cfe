"""`import hpc-runner` and `import squarepeg`: other tools' job settings as ours."""

from typing import Any

from clusterctl.commands.marks import in_person
from clusterctl.config.sources import MAX_FILE_BYTES
from clusterctl.context import Context
from clusterctl.errors import UsageError
from clusterctl.output.report import Report


@in_person
def hpc_runner(ctx: Context, file: str) -> Report:
    """Print an hpc-runner.toml as a clusterctl-jobs.yaml.

    Example: clusterctl import hpc-runner hpc-runner.toml

    Args:
        file: The file, or - for standard input.
    """
    from clusterctl.jobs.foreign import from_hpc_runner

    return _as_yaml(from_hpc_runner(_read(ctx, file), file))


@in_person
def squarepeg(ctx: Context, file: str) -> Report:
    """Print a squarepeg configuration as a clusterctl-jobs.yaml.

    Example: clusterctl import squarepeg ~/.config/squarepeg/config.yaml

    Args:
        file: The file, or - for standard input.
    """
    from clusterctl.jobs.foreign import from_squarepeg

    return _as_yaml(from_squarepeg(_read(ctx, file), file))


def _read(ctx: Context, file: str) -> bytes:
    if file == "-":
        return ctx.console.read_input()
    with open(file, "rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{file}: is larger than {MAX_FILE_BYTES // 2**20} MiB")
    return content


def _as_yaml(settings: dict[str, Any]) -> Report:
    from clusterctl.output.yaml_text import yaml_text

    return Report(settings, text=lambda: yaml_text(settings))
