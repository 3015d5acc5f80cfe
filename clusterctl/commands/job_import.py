"""`import hpc-runner` and `import squarepeg`: other tools' job settings as ours."""

from typing import Any

from clusterctl.commands.importing import File
from clusterctl.commands.marks import in_person
from clusterctl.context import Context
from clusterctl.output.report import Report


@in_person
def hpc_runner(ctx: Context, file: File) -> Report:
    """Print an hpc-runner.toml as a clusterctl-jobs.yaml.

    Example: clusterctl import hpc-runner hpc-runner.toml
    """
    from clusterctl.exchange.readers.files import read_text
    from clusterctl.jobs.foreign import from_hpc_runner

    return _as_yaml(from_hpc_runner(read_text(file), file))


@in_person
def squarepeg(ctx: Context, file: File) -> Report:
    """Print a squarepeg configuration as a clusterctl-jobs.yaml.

    Example: clusterctl import squarepeg ~/.config/squarepeg/config.yaml
    """
    from clusterctl.exchange.readers.files import read_text
    from clusterctl.jobs.foreign import from_squarepeg

    return _as_yaml(from_squarepeg(read_text(file), file))


def _as_yaml(settings: dict[str, Any]) -> Report:
    from clusterctl.output.yaml_text import yaml_text

    return Report(settings, text=lambda: yaml_text(settings))
